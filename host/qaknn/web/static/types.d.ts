// The shapes that the page's modules share. Only the type checker reads this file.

type Immutable<T> = { readonly [Key in keyof T]: Immutable<T[Key]> };

type Floor = number | string | null;
type Point = { x: number; y: number }; // in metres
type Pair = readonly [number, number];
type Box = readonly [number, number, number, number];

// The site, from /page/site.

type Ap = Immutable<{
  name: string;
  x: number | null;
  y: number | null;
  z: number | null;
  floor: Floor;
  receiver: string | null; // if it listens for tags, the id under which it reports
  zone: string | null;
}>;

type Tag = Immutable<{ name: string; identity: string }>;

type Rp = Immutable<{
  name: string;
  x: number;
  y: number;
  floor: Floor;
  zone: string | null;
  scans: number;
  done: boolean;
  turn: number | null; // its place in the order of the survey, until it is done
}>;

type Zone = Immutable<{ name: string; polygon: Pair[]; floor: Floor }>;
type Room = Immutable<{ name: string; scans: number; only_a_name: boolean }>;
type Plan = Immutable<{ name: string; x: number; y: number; width_m: number; floor: Floor; aspect: number | null }>;

type Coverage = Immutable<{
  floor: Floor;
  cell_m: Pair;
  cells: [x: number, y: number, gap_m: number][];
  best: Pair; // where one more RP helps most
}>;

type Site = Immutable<{
  name: string;
  bounds: Box;
  room: { x: number; y: number; width_m: number | null; depth_m: number | null };
  floors: Floor[];
  methods: string[];
  aps: Ap[];
  lacks_aps: boolean;
  tags: Tag[];
  retired_aps: string[];
  rps: Rp[];
  zones: Zone[];
  rooms: Room[];
  walks: { name: string; scans: number; parts: { floor: Floor; path: Pair[] }[] }[];
  gives_positions: boolean;
  has_places: boolean;
  scans_per_capture: number;
  plans: Plan[];
  coverage: Coverage[];
  strays: { keep: boolean; drop: boolean };
  warnings: string[];
}>;

// What is happening now, from /page/now and /page/stream.

type Status = "ok" | "lost" | "no-match" | "no-signal" | "no-survey" | "site-error" | "too-few-aps";

type Fix = Immutable<{
  wsta: string;
  time: number | null;
  status: Status;
  x: number | null;
  y: number | null;
  floor: Floor;
  radius_m: number | null;
  heading: number | null; // with odometry: in radians, anticlockwise from x
  heading_sd: number | null;
  covariance_m2: [Pair, Pair] | null;
  zone: string | null;
  zone_probability: number | null;
  zone_probabilities: Record<string, number>;
  dead_aps: string[];
  shifted_aps: Record<string, number>;
  rssi_dbm: Record<string, number>;
  age_s: number | null;
  pace: string;
  trouble: string | null;
}>;

type Heat = Immutable<{ floor: Floor; box: Box; picture: string }>;

type Quartiles = readonly [number, number, number]; // in dBm
type Voter = Point & { name: string; floor: Floor; distance_db: number | null };

type Neighbours = Immutable<{
  wsta: string;
  fix: Point & { floor: Floor };
  voters: Voter[]; // the nearest first
  quartiles: { ap: string; window: Quartiles | null; nearest: Quartiles | null }[];
}>;

type Finding = Immutable<{
  kind: "swapped" | "shifted" | "moved" | "stale";
  aps: string[];
  x: number | null;
  y: number | null;
  spots: [number, number, Floor][];
  sentence: string;
  remedy: string;
}>;

type Capture = Immutable<{
  number: number;
  wsta: string;
  kind: "rp" | "zone";
  name: string;
  running: boolean;
  complete: boolean;
  saved: number;
  wanted: number;
  seconds_left: number | null;
  silent_aps: string[];
  trouble: string | null;
  error: string | null;
}>;

type Walk = Immutable<{
  route: Pair[];
  floor: Floor;
  next_corner: number;
  saved: number;
  running: boolean;
  scanning: boolean;
  moving: boolean;
  paused: boolean;
  done: boolean;
  stored: boolean;
  trouble: string | null;
}>;

type Now = Immutable<{
  moment: number;
  revision: string;
  method: string | null;
  takes_k: boolean;
  k: number | null; // if one has been chosen
  problem: string | null;
  mistake: string | null;
  wstas: Fix[];
  receivers: Record<string, "online" | "offline" | "silent">;
  heats: (Heat & { wsta: string })[];
  neighbours: Neighbours[];
  findings: Finding[];
  undo: string | null;
  redo: string | null;
  reporting: string | null;
  adopters: string[]; // the WSTAs that may listen for APs
  adoption: { note: string; running: boolean } | null;
  capture: Capture | null;
  walk: Walk | null;
  knows_pace: boolean;
  simulated: Point | null;
}>;

type NearbyDevice = Immutable<{ identity: string; receiver: string; rssi_dbm: number; caution: string | null }>;
type Nearby = Immutable<{ devices: NearbyDevice[]; skipped: number }>; // from /api/nearby

type ExpectedError = Immutable<{ sentence: string; is_surveyed: boolean; pending: number }>;

// The history. Times are seconds since 1970.

type Period = { start: number; end: number };
type Sighted = Pick<Fix, "wsta" | "status" | "x" | "y" | "floor" | "radius_m" | "zone"> &
  Partial<Pick<Fix, "heading" | "heading_sd">>;
type Span = Sighted & Period;
type Stretch = Period & { zone: string | null };
type Kept = Immutable<{ wstas: string[]; start: number | null; end: number | null; days: number }>;
type Moment = { fixes: Sighted[]; spans: Span[] }; // the spans lead up to it

/** What each GET under /api/ answers. */
type Api = { history: Kept; "history/at": Sighted[]; "history/trail": Span[]; "history/last": Span[] };

/** What each GET under /page/ answers. */
type Replies = {
  site: Site;
  now: Now;
  "expected-error": ExpectedError | null;
  route: Pair[];
  "push-links": string[];
  timeline: Stretch[];
  "time-spent": Heat | null;
};

// The page's own.

type Attributes = Record<string, string | number | boolean>;
type Child = Node | string | number | false | null | undefined;

/** Something on the map. Corners and edges are named by their index in the selected zone. */
type Item = { kind: "aps" | "rps" | "zones" | "corner" | "edge" | "truth"; name: string };

type Destination = Point & { name?: string };

type FollowDrag = (spot: Point, dropped: boolean) => void;

/** One of the page's views, as main.js and map.js drive it. */
interface View {
  /** Before the first draw after it is opened. */
  enter?(): void;
  /** When another view is opened. */
  leave?(): void;
  /** When the site, the floor or the viewport has changed. */
  draw(): void;
  /** After each draw, and several times a second. */
  update?(): void;
  needsMap?(): boolean;
  /** What it wants in the stream beyond the usual. */
  query?(): string;
  pickable?(): Item["kind"][];
  selected?(): Item | null;
  /** Drawn above the items. */
  handles?(): SVGElement[];
  /** Spots that labels keep clear of. */
  marks?(): Point[];
  /** Where the user is sent, which no label may cover. */
  destination?(): Destination | null;
  /** A key gives no spot. */
  tap?(spot: Point | null, item: Item | null): void;
  grab?(item: Item, from: Point): FollowDrag | null;
  nudge?(item: Item, eastM: number, northM: number): void;
  erase?(item: Item): void;
}
