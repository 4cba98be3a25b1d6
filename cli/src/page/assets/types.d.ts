// The data that the tool puts into a page, as far as the scripts use it. docs/json.md explains the fields.

type Maybe<T> = T | null | undefined;
type Child = Node | string | false | null | undefined | Child[];
type Pair = [number, number];
/** Null takes a key out of the address. */
type Changes = Record<string, string | number | null>;

interface Column<Row> {
  title: string;
  /** The table sorts by this. */
  value: (row: Row) => Maybe<string | number | boolean>;
  show?: (row: Row) => Child;
  /** It holds text, and so is set to the left. */
  words?: boolean;
  /** The filter looks at this, which must be what the cell shows. */
  text?: (row: Row) => string;
}

interface Percentiles { median_ns: number; p95_ns: number; p99_ns: number; worst_ns: number }
interface Fps { mean: number; low_1_percent: number; low_0_1_percent: number }
interface Amount { calls: number; timed_calls: number; ns: number }

/** A pipeline, a pass or a label. */
interface CostRow {
  key: string;
  name: string;
  place: string;
  calls: number;
  timed_calls: number;
  total_ns: number | null;
  estimated_total_ns: number | null;
  id?: string;
  title?: string;
  share?: number | null;
  estimated_interval_ns?: Pair | null;
  slow_first_call_ns?: number | null;
  single_draws?: number | null;
  median_ns?: number | null;
  p95_ns?: number | null;
  worst_ns?: number | null;
  worst_frame?: number | null;
  ns_per_invocation?: number | null;
  compile_ns?: number | null;
  compile_blocked?: boolean;
  counted_calls?: number;
  statistics?: Record<string, number>;
}

interface Hitch {
  frame: number;
  last_frame: number;
  iteration: number | null;
  time_of_day: string | null;
  interval_ns: number;
  typical_ns: number;
  thread_id: number | null;
  pipeline_id: string | null;
  subject: string | null;
  gpu_frame: number | null;
  explanation: string;
}

interface Phase { first: number; last: number; interval: Percentiles; gpu_time: Percentiles | null; fps: Fps | null; pipeline: string | null }
interface Stage { stage: string; first: number; last: number; time_ns: number; gpu_ns: number | null }
interface QueueRow { name: string; device: number; busy_share: number | null; gpu_ns: number | null; submissions: number }
interface ThreadRow { id: number; name: string; watched_ns: number; states_ns: Record<string, number> }
interface FunctionRow { name: string; self_ns: number; total_ns: number; share: number; thread: string; callers: string[] }
type CostTable = "pipelines" | "passes" | "labels";

interface CaptureReport extends Record<CostTable, CostRow[]> {
  program: string;
  started: string;
  note: string | null;
  complete: boolean;
  settings: { level?: string };
  range: object | null;
  triggers: { explanation: string; frame: number }[];
  warnings: string[];
  findings: { kind: string; summary: string; evidence: string[]; frames: number[] }[];
  hints: string[];
  overhead: { share: number; method: string; is_lower_bound: boolean } | null;
  devices: { name: string; driver_name: string; driver_info: string }[];
  calibration: { method: string; error_ns: number | null };
  frames: {
    count: number; first: number | null; last: number | null; ended_by: string[]; startup_ns: number | null;
    interval: Percentiles | null; gpu_time: Percentiles | null; fps: Fps | null;
  };
  iterations: { count: number; submits: number; interval: Percentiles; gpu_time: Percentiles | null; stages: Stage[] } | null;
  totals: { single_draws: number; dispatches: number; passes: number; barriers: number; submissions: number };
  hitches: Hitch[];
  phases: Phase[];
  queues: QueueRow[];
  threads: ThreadRow[];
  functions: FunctionRow[];
}

interface Figures { report: CaptureReport; rows: Record<CostTable, number>; keys: Record<CostTable, string[]>; hitch_frames: number[] }

interface Series {
  from: number;
  is_by_iteration: boolean;
  stride: number;
  frame: number[];
  interval_ns: (number | null)[];
  gpu_ns: (number | null)[];
}

interface Columns { step: number[]; calls: number[]; timed_calls: number[]; ns: number[] }

interface Course {
  frames_per_stretch: number;
  batches: Columns;
  rows: Record<string, Columns>;
  contents: Record<string, Record<string, Amount>>;
  lacks_contents: boolean;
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
interface News { seen: { generation: number }; standing: Standing; frames: Series | null; figures: Figures | null }
/** An offline page has these parts, each packed. */
interface Held { series: string; course: string; sheets: string; trees: Record<number, string> }

interface Line {
  name: string;
  place: string;
  id: string | null;
  cells: { text: string | null; number: number | null }[];
  verdict: string | null;
  runs_ns: { old: number[]; new: number[] } | null;
}

interface Sections {
  title: string;
  sides: [string, string];
  warnings: string[];
  conclusion: string;
  tables: { title: string; columns: [string, number][]; lines: Line[] }[];
  legend: string;
  margin: number;
}
