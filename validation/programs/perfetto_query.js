// Usage: node perfetto_query.js UI_FOLDER TRACE SQL...
//
// Loads a trace into the WebAssembly trace processor of a Perfetto UI build, and prints one line for each query. A
// query must select one text value; SQLite's JSON functions can pack anything into that.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

// From Perfetto's trace_processor.proto.
const Method = { appendTraceData: 1, finalizeTraceData: 2, query: 3 };
const Rpc = { sequence: 1, method: 2, traceData: 101, queryArguments: 103, appendResult: 201, queryResult: 203 };
const QueryResult = { error: 2, batch: 3 };
const BATCH_STRINGS = 5;
// The engine drops a request that is too large, so a trace goes in pieces, as it does in the UI.
const PIECE_BYTES = 32 << 20;

/** @param {number} value @returns {Buffer} */
function varint(value) {
  const low = value % 128;
  return value < 128 ? Buffer.of(low) : Buffer.concat([Buffer.of(low + 128), varint(Math.floor(value / 128))]);
}

/** @param {number} number @param {number | Buffer} value @returns {Buffer} */
function field(number, value) {
  return Buffer.isBuffer(value)
    ? Buffer.concat([varint(8 * number + 2), varint(value.length), value])
    : Buffer.concat([varint(8 * number), varint(value)]);
}

/** The contents of each length-delimited field with that number. @param {Buffer[]} messages @param {number} number @returns {Buffer[]} */
function fieldsOf(messages, number) {
  const found = [];
  for (const message of messages) {
    let at = 0;
    const next = () => (message[at] < 128 ? message[at++] : message[at++] - 128 + 128 * next());
    while (at < message.length) {
      const key = next();
      if (key % 8 === 1) at += 8;
      else if (key % 8 === 0) next();
      else {
        const length = next();
        if (key >> 3 === number) found.push(message.subarray(at, at + length));
        at += length;
      }
    }
  }
  return found;
}

/** Runs the engine's bundle as the web worker that it expects to be. @param {string} folder */
function startEngine(folder) {
  const worker = { location: { href: "file:///engine_bundle.js" } };
  class XMLHttpRequest {
    status = 200;
    open(_method, url) {
      this.response = fs.readFileSync(path.join(folder, path.basename(url)));
    }
    send() {}
  }
  const quiet = { log() {}, warn() {}, error: console.error };
  const web = { Uint8Array, TextDecoder, TextEncoder, performance, setTimeout, clearTimeout, crypto: require("node:crypto").webcrypto };
  const scope = { ...web, self: worker, XMLHttpRequest, WorkerGlobalScope: class {}, importScripts() {}, console: quiet };
  vm.runInNewContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), scope);

  const received = [];
  const port = { postMessage: (bytes) => received.push(Buffer.from(bytes)) };
  worker.onmessage({ data: port });
  let sequence = 0;
  return (method, ...fields) => {
    const request = Buffer.concat([field(Rpc.sequence, sequence++), field(Rpc.method, method), ...fields]);
    port.onmessage({ data: new Uint8Array(field(1, request)) });
    return fieldsOf([Buffer.concat(received.splice(0))], 1);
  };
}

/** @param {Buffer[]} errors */
function failOn(errors) {
  if (errors.some((error) => error.length > 0)) throw new Error(errors.join("\n"));
}

const [folder, trace, ...queries] = process.argv.slice(2);
const call = startEngine(folder);
// The engine finishes starting once this turn of the event loop is over.
setTimeout(() => {
  const bytes = fs.readFileSync(trace);
  for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
    const answers = call(Method.appendTraceData, field(Rpc.traceData, bytes.subarray(at, at + PIECE_BYTES)));
    failOn(fieldsOf(fieldsOf(answers, Rpc.appendResult), 2));
  }
  call(Method.finalizeTraceData);
  for (const sql of queries) {
    const results = fieldsOf(call(Method.query, field(Rpc.queryArguments, field(1, Buffer.from(sql)))), Rpc.queryResult);
    failOn(fieldsOf(results, QueryResult.error));
    console.log(fieldsOf(fieldsOf(results, QueryResult.batch), BATCH_STRINGS).join("").replace(/\0$/, ""));
  }
});
