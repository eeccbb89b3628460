// Generated from the server's OpenAPI document by scripts/rest-types. Do not edit.

export interface AllowedHost { host: string; allowed: string; }
export interface Binary { base64: string; }
export interface Contribution { name: string; samples: number; loss: number | null; }
export interface Credentials { name: string; password: string; }
export interface DiskUse { size: number; free: number; reserve: number; }
export interface DownloadAnswer { host: string; allowed: boolean; }
export interface DownloadQuestion { host: string; url: string; listed: boolean; }
export interface DownloadSites { fetches: boolean; standing: string[]; hosts: AllowedHost[]; cache_bytes: number; cache_limit: number; }
export interface Enquiry { secret: string; name?: string | null; }
export interface ExampleProject { name: string; title: string; description: string; thumbnail: string | null; entry: string; files: { [k: string]: string; }; binary_files: { [k: string]: string; }; }
export interface ExampleSummary { name: string; title: string; description: string; thumbnail: string | null; }
export interface ExperimentState { id: string; name: string; link: string | null; generation: number; finished: number; over: boolean; expires: string | null; manager: string | null; is_yours: boolean; members: MemberState[]; round: OpenRound | null; rounds: FinishedRound[]; }
export interface ExperimentSummary { id: string; name: string; link: string | null; generation: number; finished: number; over: boolean; expires: string | null; }
export interface FileContents { contents: { [k: string]: string | Binary; }; }
export interface FinishedRound { number: number; epochs: number; ending: "complete" | "deadline" | "manager"; samples: number; loss: number | null; losses: number[]; updates: Contribution[]; missing: string[]; }
export interface HandInSummary { note: string; run: "none" | "queued" | "running" | "finished" | "failed" | "stopped"; edited: boolean; changes: number; changed: string[]; last: { [k: string]: number | ("NaN" | "Infinity" | "-Infinity"); }; number: number; created: string; }
export interface Hashes { hashes: string[]; }
export interface Health { status: string; build: string; client: string; backend: string; confined: boolean; fallback: string | null; }
export interface Heartbeat { round: OpenRound | null; over: boolean; }
export interface HostRequest { host: string; url: string; name: string; asked: string; }
export interface Invitation { id: string; title: string; is_lesson: boolean; known_as: string | null; is_yours: boolean; has_password: boolean; }
export interface JobError { type: string; message: string; field: string | null; }
export interface JobResult { backend: string; outputs: { [k: string]: unknown; } | null; tensors: { [k: string]: unknown; } | null; }
export interface JobSummary { id: string; title: string; state: "queued" | "running" | "finished" | "failed" | "stopped"; step: number; steps: number; loss: number | string | null; checkpoint_step: number; tier: ("flat" | "compiled") | null; stalled: string | null; error: JobError | null; created: string; ended: string | null; expires: string | null; }
export interface Joined { id: string; name: string; token: string | null; }
export interface JoinedExperiment { key: string; name: string; heartbeat_seconds: number; }
export interface KeptRunList { runs: ListedKeptRun[]; deleted: string[]; }
export interface KindUse { kind: string; title: string; size: number; count: number; }
export interface Line { name: string; steps: number[]; values: (number | ("NaN" | "Infinity" | "-Infinity"))[]; logged: number; }
export interface LinkChange { title?: string | null; instructions?: string | null; capacity?: number | null; revoked?: boolean | null; closed?: boolean | null; }
export interface LinkSummary { id: string; title: string; urls: string[]; local_only: boolean; instructions: string | null; capacity: number; revoked: boolean; closed: boolean; created: string; joined: number; handed_in: number; }
export interface ListedKeptRun { id: string; sequence: number; name: string; tick: boolean | null; summary: string; }
export interface ListedProject { id: string; name: string; revision: string; saved: number; size: number; }
export interface LoggedEvent { time: string; event: string; name: string | null; person?: string; reason?: string; problem?: string; status?: number; limit?: string; [k: string]: unknown; }
export interface LostLink { id: string; title: string; why: "removed" | "revoked"; }
export interface MadeShare { id: string; url: string; embed_url: string; title: string; description: string; entry: string; args: string[]; open: string | null; controls: { [k: string]: boolean | number | string; }; preview: Preview | null; recording: Recording | null; created: string; expires: string | null; pinned: boolean; secret: string; }
export interface Me { id: string; role: "owner" | "member" | "visitor"; name: string | null; has_password: boolean; admitted: boolean; lessons: MyLesson[]; lost: LostLink[]; }
export interface MemberChange { removed: boolean; }
export interface MemberState { name: string; state: "waiting" | "training" | "sent" | "expired" | "left" | "removed"; }
export interface MemberSummary { person: string; name: string; joined: string; removed: boolean; hand_ins: HandInSummary[]; }
export interface MyLesson { id: string; title: string; instructions: string; name: string; closed: boolean; hand_in: Receipt | null; }
export interface NewHandIn { files: { [k: string]: string | Binary; }; entry?: string; args?: string[]; note?: string; output?: string; charts?: Line[]; pictures?: Picture[]; controls?: { [k: string]: string; }; run?: "none" | "queued" | "running" | "finished" | "failed" | "stopped"; edited?: boolean; }
export interface NewJob { program?: Program; tensors?: { [k: string]: unknown[] | number | boolean | TypedValues; }; safetensors?: string; optimizer?: Optimizer; steps?: number; seed?: number; weights?: { [k: string]: string; }; usage?: string; title?: string; from?: string; }
export interface NewLesson { files: { [k: string]: string | Binary; }; entry?: string; args?: string[]; title: string; capacity?: number; instructions?: string; }
export interface NewLink { title: string; capacity?: number; }
export interface NewMember { name?: string; key?: string | null; }
export interface NewRecording { base64: string; version: number; }
export interface NewRound { epochs?: number; seconds?: number; reopen?: boolean; }
export interface NewShare { files: { [k: string]: string | Binary; }; entry?: string | null; title?: string; description?: string; args?: string[]; open?: string | null; controls?: { [k: string]: boolean | number | string; }; pinned?: boolean; preview?: Binary | null; recording?: NewRecording | null; }
export interface OpenRound { number: number; epochs: number; seconds_left: number; }
export interface Operation { op: string; args?: unknown[]; kwargs?: { [k: string]: unknown; }; out?: string | (string | null)[] | null; grad?: boolean; inference?: boolean; autocast?: string; line?: string; label?: "cpu" | "cuda" | "mps" | "meta"; }
export interface Optimizer { kind: | "Adadelta" | "Adafactor" | "Adagrad" | "Adam" | "AdamW" | "Adamax" | "ASGD" | "Muon" | "NAdam" | "RAdam" | "RMSprop" | "Rprop" | "SGD"; lr?: number; [k: string]: unknown; }
export interface PasswordChange { password: string; present?: string; name?: string | null; }
export interface PermitAnswer { kind: "manage" | "join"; subject: string; allowed: boolean; }
export interface PersonStorage { used: number; limit: number | null; kinds: KindUse[]; items: StoredItem[]; minItems?: 0; }
export interface PersonSummary { id: string; name: string; has_password: boolean; admitted: boolean; }
export interface PersonUse { id: string; name: string | null; size: number; kinds: KindUse[]; }
export interface PersonalLink { urls: string[]; }
export interface Picture { base64: string; title?: string; }
export interface Preview { url: string; width: number; height: number; }
export interface Problem { type: string; title: string; status: number; detail: string; field?: string; hashes?: string[]; }
export interface Program { version: number; inputs?: string[]; parameters?: string[]; state?: string[]; outputs: string[]; optimizers?: { [k: string]: unknown; }; ops: Operation[]; default_dtype?: "float32" | "float64" | "float16" | "bfloat16"; }
export interface Project { files: { [k: string]: string | Binary; }; entry?: string; args?: string[]; }
export interface ProjectList { projects: ListedProject[]; deleted: string[]; }
export interface ProjectSave { base?: string | null; writer: string; sequence: number; label?: string | null; name: string; entry: string; args?: string[]; origin?: string | null; folders?: string[]; files: SavedFile[]; }
export interface ProjectVersion { number: number; saved: number; writer: string; label: string | null; changed: string[]; }
export interface QueuedRun { id: string; place: number; detail: string; state?: "queued"; }
export interface Receipt { number: number; created: string; }
export interface Recording { url: string; version: number; bytes: number; unpacked_bytes: number; }
export interface Reset { secret: string; password: string; name?: string | null; }
export interface RunEdit { name?: string | null; tick?: boolean | null; project?: string | null; }
export interface RunSave { sequence: number; name?: string; tick?: boolean | null; summary: string; content: string; }
export interface SavedFile { path: string; text?: string | null; base64?: string | null; sha256?: string | null; }
export interface SeatedRun { id: string; kind: "run" | "job"; person: string; role: "owner" | "member" | "visitor"; name?: string | null; state: "queued" | "starting" | "running" | "idle" | "resting" | "disconnected"; place?: number | null; age_seconds?: number | null; cpu_seconds?: number; memory_bytes?: number; device_bytes?: number; threads?: number; bytes_in?: number; bytes_out?: number; slowed?: boolean; }
export interface Seats { backend: string; seats: number; cores: number; memory_bytes: number; device_bytes: number; public: boolean; runs: SeatedRun[]; }
export interface Secret { secret: string; }
export interface ShareLimits { files: number; file_bytes: number; recording_bytes: number; unpacked_recording_bytes: number; preview_bytes: number; preview_side: number; days: number | null; }
export interface ShareSummary { id: string; url: string; embed_url: string; title: string; description: string; entry: string; args: string[]; open: string | null; controls: { [k: string]: boolean | number | string; }; preview: Preview | null; recording: Recording | null; created: string; expires: string | null; pinned: boolean; }
export interface SignedIn { id: string; name: string; token: string; }
export interface StartedRun { id: string; ticket: string; backend: string; }
export interface StoredFile { path: string; sha256: string; size: number; kept: boolean; }
export interface StoredItem { id: string; kind: string; name: string; note: string; key: string | null; size: number; created: string; deletable: boolean; }
export interface StoredProject { id: string; name: string; revision: string; saved: number; writer: string; sequence: number; entry: string; args: string[]; origin: string | null; folders: string[]; files: StoredFile[]; }
export interface TypedValues { dtype?: | "float32" | "float64" | "float16" | "bfloat16" | "complex32" | "complex64" | "complex128" | "int8" | "int16" | "int32" | "int64" | "uint8" | "uint16" | "uint32" | "uint64" | "bool" | "float8_e4m3fn" | "float8_e4m3fnuz" | "float8_e5m2" | "float8_e5m2fnuz"; values?: unknown[] | number | boolean; }
export interface UploadedFile { sha256: string; size: number; }
export interface WholeHandIn { files: { [k: string]: string | Binary; }; entry?: string; args?: string[]; note?: string; output?: string; charts?: Line[]; pictures?: Picture[]; controls?: { [k: string]: string; }; run?: "none" | "queued" | "running" | "finished" | "failed" | "stopped"; edited?: boolean; changed: string[]; }
export interface WholeJob { id: string; title: string; state: "queued" | "running" | "finished" | "failed" | "stopped"; step: number; steps: number; loss: number | string | null; checkpoint_step: number; tier: ("flat" | "compiled") | null; stalled: string | null; error: JobError | null; created: string; ended: string | null; expires: string | null; losses: (number | string)[]; result: JobResult | null; }
export interface WholeLink { id: string; title: string; urls: string[]; local_only: boolean; instructions: string | null; capacity: number; revoked: boolean; closed: boolean; created: string; joined: number; handed_in: number; members: MemberSummary[]; }
export interface WholeShare { id: string; url: string; embed_url: string; title: string; description: string; entry: string; args: string[]; open: string | null; controls: { [k: string]: boolean | number | string; }; preview: Preview | null; recording: Recording | null; created: string; expires: string | null; pinned: boolean; files?: { [k: string]: string | Binary; }; }
export interface WholeStorage { used: number; limit: number; disk: DiskUse; kinds: KindUse[]; people: PersonUse[]; }
