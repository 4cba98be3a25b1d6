// Adds up the account's entries over a range of frames, and fills in the tool's own layouts with the sums.
import { count, counted, duration, rate, share, shortDuration } from "./text.js";

const MOST_ROWS = 1000;
const FORMATS = { time: duration, short_time: shortDuration, count, rate, share };

/** @typedef {Record<string, number>} Amount */
/** @typedef {Map<string, Amount>} ByPart */

/** @param {Account} account @param {Amount} sum @param {string} measure @param {number} value */
function addTo(account, sum, measure, value) {
  sum[measure] = account.rules[measure] === "maximum" ? Math.max(sum[measure] ?? 0, value) : (sum[measure] ?? 0) + value;
}

/** Widens a range to the blocks that it meets, which in a long capture have several frames. @param {Account} account @param {Pair} range @returns {Pair} */
export function coveredBy({ blocks }, [first, last]) {
  const met = blocks.filter(([frames]) => frames[1] >= first && frames[0] <= last);
  return [Math.min(first, met[0]?.[0][0] ?? first), Math.max(last, met.at(-1)?.[0][1] ?? last)];
}

/** Returns the part that an entry has in that range, or null if it lies outside. @param {Account} account @param {Entries} entries @param {number} at @param {Pair} range */
function partWithin({ blocks }, entries, at, [first, last]) {
  const [frames, wholeUnits] = blocks[entries.block[at]];
  if (frames[1] < first || frames[0] > last) return null;
  const isCut = wholeUnits[0] < first || wholeUnits[1] > last;
  return isCut && entries.part[at] === "steady" ? "one_offs" : entries.part[at];
}

/** @param {Account} account @param {Entries} entries @param {Pair} range @returns {ByPart} */
function sumWithin(account, entries, range) {
  /** @type {ByPart} */
  const byPart = new Map();
  const columns = Object.entries(entries.values);
  for (let at = 0; at < entries.block.length; at++) {
    const part = partWithin(account, entries, at, range);
    if (part === null) continue;
    const sum = byPart.get(part) ?? {};
    byPart.set(part, sum);
    for (const [measure, values] of columns) addTo(account, sum, measure, values[at] ?? 0);
  }
  return byPart;
}

/** @param {Account} account @param {ByPart} byPart @param {string[]} parts @returns {(measure: string) => number} */
function amountIn(account, byPart, parts) {
  /** @type {Amount} */
  const sum = {};
  for (const part of parts) Object.entries(byPart.get(part) ?? {}).forEach(([measure, value]) => addTo(account, sum, measure, value));
  return (measure) => sum[measure] ?? 0;
}

/** @param {Formula} formula @param {(measure: string) => number} amount @param {Record<string, number>} divisors @returns {Cell} */
function cellOf({ measures, divisor, format, needs, estimated_if }, amount, divisors) {
  const by = typeof divisor === "string" ? divisors[divisor] : amount(divisor.measure);
  if (by === 0 || needs.some((measure) => amount(measure) === 0)) return { pieces: [], number: null };
  const mark = estimated_if !== null && amount(estimated_if) > 0 ? "~" : "";
  const text = measures.map((measure) => FORMATS[format](amount(measure) / by)).join(" to ");
  return { pieces: [{ text: mark + text }], number: amount(measures[0]) / by };
}

/** Returns the tables that `tickline report --frames` has for that range. @param {Account} account @param {Pair} range @returns {Table[]} */
export function tablesWithin(account, range) {
  const whole = sumWithin(account, account.whole, range);
  const steady = account.whole.block.filter((_, at) => partWithin(account, account.whole, at, range) === "steady").map((block) => account.blocks[block]);
  const units = steady.reduce((sum, block) => sum + block[2], 0);
  const rows = account.rows.map((it) => ({ ...it, byPart: sumWithin(account, it.entries, range) })).filter((it) => it.byPart.size > 0);
  const pipelines = rows.filter((it) => it.kind === "pipelines" && !it.row.is_pinned);
  const hasUsualFrame = units > 0 && (pipelines.length === 0 || pipelines.some((it) => it.byPart.get("steady")?.calls));
  const hasCommands = pipelines.length > 0 || rows.some((it) => it.kind === "pipelines" && [...it.byPart.values()].some((sum) => sum.calls > 0 && sum.calls_with_time > 0));
  const { unit } = account;

  /** @param {TableLayout} layout @returns {Table} */
  function fillIn({ table, kind, parts, formulas, least_share }) {
    const weighed = rows.filter((it) => it.kind === kind).map(({ row, byPart }) => {
      const amount = amountIn(account, byPart, parts);
      const hasCell = formulas.some((it) => amountIn(account, byPart, it.parts)("calls_with_time") > 0 && String(it.parts) !== String(parts));
      return { row, byPart, time: amount("time_ns"), calls: amount("calls"), hasCell };
    });
    const leastTime = least_share * amountIn(account, whole, parts)("time_ns");
    const listed = weighed.filter((it) => it.time >= leastTime && (it.time > 0 || it.calls > 0 || it.hasCell));
    listed.sort((a, b) => Number(a.row.is_pinned) - Number(b.row.is_pinned) || b.time - a.time || b.calls - a.calls || (a.row.key < b.row.key ? -1 : 1));
    const kept = listed.filter((it, at) => it.row.is_pinned || at < MOST_ROWS);
    const divisors = formulas.map((it) => ({ nothing: 1, units, whole: amountIn(account, whole, it.parts)("time_ns") }));
    return {
      ...table,
      remark: String(parts) === "steady" ? `The mean of ${counted(units, unit, `${unit}s`)}` : "",
      columns: formulas,
      rows: kept.map(({ row, byPart }) => ({ ...row, cells: formulas.map((it, at) => cellOf(it, amountIn(account, byPart, it.parts), divisors[at])) })),
      dropped_rows: listed.length - kept.length,
    };
  }

  const tables = account.layouts.filter((it) => it.needs_usual_frame === hasUsualFrame && (it.kind !== "pipelines" || hasCommands)).map(fillIn);
  return tables.filter((table) => table.id !== "breakdown" || table.rows.some((row) => row.parent !== null));
}

/** Gives the row's time in each block that has it, or null where it has none. @param {Account} account @param {string} rowKey @param {(frames: Pair, ns: number | null) => void} visit */
export function eachTimeOf(account, rowKey, visit) {
  const entries = account.rows.find((it) => it.row.key === rowKey)?.entries;
  entries?.block.forEach((block, at) => visit(account.blocks[block][0], entries.values.calls_with_time?.[at] ? (entries.values.time_ns?.[at] ?? 0) : null));
}
