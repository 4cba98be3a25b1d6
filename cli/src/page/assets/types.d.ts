// The data that the tool puts into a page, as far as the scripts use it. docs/json.md explains the fields.

type Maybe<T> = T | null | undefined;
type Child = Node | string | false | null | undefined | Child[];
type Pair = [number, number];
/** Null takes a key out of the address. */
type Changes = Record<string, string | number | null>;

/** It has one of these. */
interface Target { frame?: number; range?: Pair; pipeline?: string; scope?: string }
/** It has one of these. */
interface Piece { text?: string; figure?: [string, object]; link?: [string, Target] }
interface Cell { pieces: Piece[]; number: number | null }
interface Row { key: string; name: string; link: Target | null; parent: string | null; depth: number; aside: string; cells: Cell[]; tone: string; is_pinned: boolean; runs_ns: number[][] | null }
interface Table { id: string; title: string; remark: string; columns: { title: string }[]; rows: Row[]; dropped_rows: number }
interface Conclusion { kind: string | null; summary: Piece[]; evidence: Piece[][]; frames: number[] }

interface ReportDocument {
  title: string;
  subtitles: string[];
  triggers: Piece[][];
  warnings: string[];
  conclusions: Conclusion[];
  facts: { name: string; value: Piece[]; detail: string; is_headline: boolean }[];
  overview: Table[];
  resources: Table[];
  tables: Table[];
  notes: string[];
}

interface Hitch {
  frame: number;
  interval_ns: number;
  typical_ns: number;
  thread_id: number | null;
  pipeline_id: string | null;
  subject: string | null;
  gpu_frame: number | null;
}

interface Figures {
  document: ReportDocument;
  frames: Pair | null;
  notable_frame: number | null;
  iterations_end: number | null;
  has_frame_rate: boolean;
  unit: string;
  numbered: string;
  hitches: Hitch[];
  hitch_frames: number[];
  rows: { key: string; title: string; id: string | null; place: string; worst: Pair | null }[];
  pictures: Picture[];
  /** Each step is a frame, and the bytes from then on. */
  heaps: { name: string; allocated: Pair[]; bound: Pair[]; budget: Pair[] }[];
  roofline: { peaks: Pair | null; remark: string; points: RooflinePoint[] } | null;
}
interface RooflinePoint { row: string; title: string; flops_per_second: number; flops_per_byte: Pair; facts: string[] }

interface ListingRow { cells: string[]; text: string; heat: number; folded: ListingRow[] }
interface Listing { title: string; rows: ListingRow[] }
interface Sheet { text: string; listings: Listing[] }

/** It has a `lack` if the capture does not hold it. */
interface Picture { title: string; target: string; row: string | null; frame: number; lack: string | null }

interface Series {
  from: number;
  is_by_iteration: boolean;
  stride: number;
  frame: number[];
  interval_ns: (number | null)[];
  gpu_ns: (number | null)[];
}

interface Entries { block: number[]; part: string[]; values: Record<string, number[]> }

interface Formula {
  title: string;
  parts: string[];
  measures: string[];
  divisor: string | { measure: string };
  format: "time" | "short_time" | "count" | "rate" | "share";
  needs: string[];
  estimated_if: string | null;
}

interface TableLayout { table: Table; kind: string; parts: string[]; formulas: Formula[]; least_share: number; needs_usual_frame: boolean }

/** analysis/src/account/timeline.rs explains the fields. */
interface Account {
  unit: string;
  layouts: TableLayout[];
  rules: Record<string, string>;
  blocks: [Pair, Pair, number][];
  whole: Entries;
  rows: { kind: string; row: Row; entries: Entries }[];
  contents: Record<string, Table>;
}

interface Span {
  name: string;
  category: string;
  at_ns?: number;
  duration_ns: number | null;
  title?: string;
  pipeline_id?: string;
  commands?: number;
  draws?: number;
  cache_hit?: boolean;
  statistics?: Record<string, number>;
  stack?: string[];
  children?: Span[];
}

type SpanKind = [name: string, category: string, title: string | null, pipelineId: string | null, counters: string[]];
type SpanRow = [kind: number, gapNs: number | null, durationNs: number | null, commands: number | null, draws: number | null, values: number[], inside: SpanRow[]];

interface ThreadTree { id: number; name: string; spans: Span[] }

interface FrameTree {
  frame: number;
  start_ns: number;
  interval_ns: number | null;
  queues: { device: number; queue: number; name: string; spans: Span[]; crossing: Span[]; other_frames: Span[] }[];
  threads: ThreadTree[];
  thread_states?: ThreadTree[];
}

/** A span in its place. Its times count from the chosen frame's start. */
interface Box { span: Span; from: number; to: number; y: number; fill: string; frame: number | null; thread: number | null }
interface Layout { headings: { title: string; y: number }[]; boxes: Box[]; height: number; frames: { frame: number; from: number; to: number }[] }

interface Standing { state: string; notice: string | null }
interface News { seen: object; capture: [number, string]; standing: Standing; frames: Series | null; figures: Figures | null }
/** An offline page has these parts. The pictures are PNG files in Base64, and the others are packed. */
interface Held { series: string; account: string; sheets: string; pictures: (string | null)[]; trees: Record<number, string> }
