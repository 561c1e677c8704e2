// The parts of proto/mezzo.proto that the page reads, as /api/mezzo writes them, and the page's
// own shapes. For `tsc` only: this file is not served.

/** Scalars are numbers, with mem and disk in MiB. Ranges and sets are text. */
type Resources = Record<string, number | string>;

interface Sample { time: number; capacity: Resources; used: Resources }
interface Count { state: string; count: number }

interface ClusterStatus extends Sample {
    cluster?: string; hostname: string; software: string; started_time: number; caller: string;
    agents: Count[]; frameworks: Count[]; tasks: Count[]; waiting_tasks: number;
    troubles: string[]; history: Sample[];
}

interface NodeView { hostname: string; port: number; state: string; load: number }

interface AgentView {
    id: string; hostname: string; port: number; state: string; software?: string;
    holds: string[]; restrictions: string[]; tasks: number; registered_time: number;
    resources: Resources; used: Resources; attributes: Record<string, string | number | (string | number)[]>;
}

interface FrameworkView {
    id: string; name: string; user: string; owner: string; roles: string[]; state: string;
    tasks: number; waiting_tasks?: number; share: number; registered_time: number;
    used: Resources; offered: Resources;
}

interface RoleView {
    name: string; weight: number; share: number; shares_as: string; frameworks: number;
    guarantees: Resources; limits: Resources; allocated: Resources; reserved: Resources;
}

interface TaskView {
    id: string; name: string; run_id: string; framework_id: string; agent_id: string;
    hostname: string; user: string; role?: string; state: string; resources: Resources;
    command?: string; executor_id?: string; activity?: string; healthy?: boolean;
    message?: string; reason?: string; exit_code?: number; signal?: number; kill_cause?: string;
    launched_time: number; started_time?: number; kill_time?: number; ended_time?: number;
    peak_memory_bytes?: number; cpu_seconds?: number; image?: string; address?: string;
}

interface EntryView {
    hostname: string; framework_id?: string; origin: string; added_by?: string;
    reason: string; evidence?: string; ending?: string;
    listed_time: number; expires_time?: number; ended_time?: number;
}

interface EventView {
    id: number; time: number; action: string; user?: string; hostname?: string; detail?: string;
}

interface Views {
    agents: AgentView; nodes: NodeView; frameworks: FrameworkView; roles: RoleView;
    tasks: TaskView; executors: TaskView; blacklist: EntryView; events: EventView;
}

type Listing = { [Kind in keyof Views]: Views[Kind][] } & { next?: number; warning?: string };

interface Output {
    stdout_data?: string; stderr_data?: string; stdout_offset: number; stderr_offset: number;
    stdout_skipped?: number; stderr_skipped?: number; more?: boolean; ended?: boolean; incomplete?: boolean;
}

interface CauseView {
    wanted: string; agents: number; description: string;
    example_hostname: string; example?: string; remedy?: string;
}

interface Explanation { message: string; causes: CauseView[] }

/** Only the member that answers the request is there. */
interface Answer { status: ClusterStatus; listing: Listing; output: Output; explanation: Explanation }

type Child = Node | string | number | false | undefined | Child[];

/** What a view is given when it opens. */
interface Route {
    /** From the address. A view may change them, and then calls `changed`. */
    params: URLSearchParams;
    changed(): void;
    /** Aborted when the reader leaves the view. */
    signal: AbortSignal;
}

interface View {
    element: Element;
    /** How many seconds of usage history the status is to carry. */
    historySeconds?: () => number;
    /** `signal` is aborted when a newer refresh has begun. */
    refresh(status: ClusterStatus, signal: AbortSignal): Promise<void>;
}
