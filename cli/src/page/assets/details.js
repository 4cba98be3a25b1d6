// The open pipeline, pass or label.
import { asked } from "./address.js";
import { frameChart } from "./chart.js";
import { chosenFrame } from "./frame.js";
import { choose, link } from "./links.js";
import { askedRange, costliestFirst, eachStretch, partOf, timeOf } from "./range.js";
import { capture, courseOf, frameLimits, sheetOf } from "./source.js";
import { table } from "./table.js";
import { COST_COLUMNS } from "./tables.js";
import { bar, count, countBelow, duration, element, faint, lines, refill } from "./text.js";

const [detailTitle, detailFacts, courseNote, sheet] = [element("h2"), element("p"), element("p", { className: "faint" }), element("pre", { id: "sheet" })];
const courseChart = frameChart("course", "Its GPU time in each frame", 130);
const contents = table("Pipelines in it", COST_COLUMNS, (row) => row.key, "contents");
const closeButton = element("button", { className: "end", onclick: closeDetails }, "Close ", element("kbd", {}, "Esc"));
export const detailsCard = element("section", { className: "card", id: "details", tabIndex: -1, hidden: true }, bar(detailTitle, closeButton), detailFacts, courseNote, courseChart.canvas, sheet, contents.node);

function openRow() {
  const { pipelines, passes, labels } = capture.figures.report;
  const [pipeline, scope] = [asked("pipeline"), asked("scope")];
  if (pipeline) return pipelines.find((it) => it.key === pipeline) ?? pipelines.find((it) => it.id?.startsWith(pipeline.trim().toLowerCase()));
  return [...passes, ...labels].find((it) => it.key === scope);
}

/** The keyboard goes back to the row. */
export function closeDetails() {
  const row = openRow();
  const hash = row && `#${new URLSearchParams(row.id ? { pipeline: row.key } : { scope: row.key })}`;
  choose({ pipeline: null }, "step");
  [...document.querySelectorAll("a")].findLast((it) => it.hash === hash && it.closest("td") && it.offsetParent)?.focus();
}

/** It has the main chart's points, or the stretches if those are longer. @param {Course} course @param {CostRow} row @returns {Series} */
function seriesOf(course, row) {
  const length = course.frames_per_stretch;
  const [first, last] = frameLimits() ?? [0, 0];
  const isByIteration = length === 1 && capture.series.is_by_iteration && capture.series.stride === 1;
  const start = first - (first % length);
  const frame = isByIteration ? capture.series.frame : Array.from({ length: Math.floor((last - start) / length) + 1 }, (_, at) => start + at * length);
  const end = (isByIteration && capture.figures.report.iterations?.stages.find((it) => it.stage === "iterations")?.last) || last;
  /** @type {(number | null)[]} */
  const gpu_ns = frame.map(() => 0);
  eachStretch(course, course.rows[row.key], (at, amount) => {
    const [point, ns] = [countBelow(frame, at + 1) - 1, timeOf(partOf(row, amount))];
    if (point >= 0 && at <= end) gpu_ns[point] = ns === null ? gpu_ns[point] || null : (gpu_ns[point] ?? 0) + ns / length;
  });
  return { from: 0, stride: 1, is_by_iteration: isByIteration, frame, interval_ns: [], gpu_ns };
}

export async function showDetails() {
  const [row, range, wanted] = [openRow(), askedRange(), asked("pipeline") ?? asked("scope")];
  detailsCard.hidden = wanted === null;
  if (wanted === null) return;
  const { pipelines } = capture.figures.report;
  const worst = row?.worst_frame ?? null;
  refill(detailTitle, row ? (row.title ?? row.name) : "Not found");
  refill(detailFacts, !row ? `The page has no row "${wanted}".` : [
    row.id ? ["Pipeline ", element("code", {}, row.id)] : faint(row.key.split(":")[0], row.place && ` in ${row.place}`),
    ` · ${row.estimated_total_ns === null ? "" : "~"}${duration(timeOf(row))} in ${count(row.calls)} calls`,
    worst !== null && [" · ", link({ frame: String(worst), span: "worst", pipeline: row.key }, `Its worst call: ${duration(row.worst_ns)} in frame ${worst}`)],
  ]);
  const [whole, course, text] = await Promise.all([row && courseOf(null), row && courseOf(range), row?.id && sheetOf(row.key)]);
  if (openRow()?.key !== row?.key || String(range) !== String(askedRange())) return;
  courseChart.canvas.hidden = !course;
  sheet.hidden = !text;
  refill(sheet, text && lines(text));
  refill(courseNote);
  if (!row || !course || !whole) return void contents.update([]);
  const series = seriesOf(course, row);
  const unit = course.frames_per_stretch > 1 ? `frame, as the mean over each ${count(course.frames_per_stretch)}` : series.is_by_iteration ? "iteration" : "frame";
  courseChart.update({ series, range, selected: chosenFrame() ?? -1, hitches: [], lastFrame: frameLimits()?.[1] ?? 0 });
  const inside = whole.contents[row.key] ?? {};
  const parts = pipelines.filter((it) => Object.hasOwn(inside, it.key)).map((it) => partOf(it, inside[it.key]));
  for (const part of parts) part.share = part.estimated_total_ns === null && part.total_ns !== null && row.total_ns ? part.total_ns / row.total_ns : null;
  refill(courseNote, `Its GPU time in each ${unit}.`, !row.id && parts.length === 0 && " No draw or dispatch is known to have run in it.");
  contents.update(costliestFirst(parts), whole.lacks_contents ? "of the whole capture, which has too many for all to be counted" : "of the whole capture");
}
