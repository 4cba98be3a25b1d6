// One row's GPU time over the frames.
import { eachTimeOf } from "./account.js";
import { capture } from "./source.js";
import { countBelow } from "./text.js";

/** It has a point for each iteration, or else for each block of the account. @param {Account} account @param {string} rowKey @returns {Series} */
export function seriesOf(account, rowKey) {
  const isByIteration = capture.series.is_by_iteration && capture.series.stride === 1 && !isJoined(account);
  const frame = isByIteration ? capture.series.frame : account.blocks.map(([frames]) => frames[0]);
  const end = (isByIteration && capture.figures.iterations_end) || Infinity;
  /** @type {(number | null)[]} */
  const gpu_ns = frame.map(() => 0);
  eachTimeOf(account, rowKey, ([first, last], ns) => {
    const point = countBelow(frame, first + 1) - 1;
    if (point >= 0 && first <= end) gpu_ns[point] = ns === null ? gpu_ns[point] || null : (gpu_ns[point] ?? 0) + ns / (last - first + 1);
  });
  return { from: 0, stride: 1, is_by_iteration: isByIteration, frame, interval_ns: [], gpu_ns };
}

/** @param {Account} account */
export const isJoined = (account) => account.blocks.some(([[first, last]]) => first < last);
