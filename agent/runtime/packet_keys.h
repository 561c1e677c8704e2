/* Every verb and key of a packet (packet.h). A key's type says how it is written and read, so a
 * misspelt key, or a number read from a text key, does not compile.
 *
 * A running shim of an earlier release passes its "start" packet to the present helper programs, so
 * a key that they read must keep its name and its meaning. */
#pragma once

enum packet_verb {
    VERB_UNKNOWN,

    /* From the agent to the launcher. */
    VERB_START,
    VERB_WATCH, /* asks about a run as "start" does, but never runs anything */
    VERB_KILL,
    VERB_RELEASE,
    VERB_RESIZE,
    VERB_PROBE,

    /* From the launcher to the agent. */
    VERB_BUSY,
    VERB_STARTED,
    VERB_ENDED,
    VERB_POSTPONED, /* answers "start" while the disk is full or unusable */
    VERB_RESIZED,
    VERB_PROBED,
    VERB_FATAL,

    /* From mezzo-account. */
    VERB_ACCOUNT,
};

struct text_key {
    const char *name;
};

struct number_key {
    const char *name;
};

struct flag_key {
    const char *name;
};

/* A list is a key that may occur any number of times, with a text each time. */
struct list_key {
    const char *name;
};

/* ---- "start" and "probe": the user */

static const struct text_key KEY_USER = { "user" };
/* ROOT_ALLOWED, or else which daemon forbids uid 0. */
static const struct text_key KEY_ROOT = { "root" };
static const struct flag_key KEY_NO_SYSTEM_ACCOUNT = { "no_system_account" };

/* ---- The same, and "account": the user's account, if it has been looked up */

static const struct text_key KEY_ACCOUNT = { "account" };
static const struct text_key KEY_HOME = { "home" };
static const struct number_key KEY_UID = { "uid" };
static const struct number_key KEY_GID = { "gid" };
static const struct list_key KEY_MEMBER_OF = { "member_of" };

/* ---- "start" and "probe": the process */

static const struct text_key KEY_PROGRAM = { "program" };
static const struct list_key KEY_ARG = { "arg" };
/* NAME=value; a later one replaces an earlier. */
static const struct list_key KEY_ENV = { "env" };
/* Only with an image, whose own variables replace any `env` before this key. */
static const struct text_key KEY_IMAGE_ENV = { "image_env" };
static const struct number_key KEY_OPEN_FILES = { "open_files" };
static const struct number_key KEY_OOM_SCORE = { "oom_score" };
static const struct list_key KEY_RLIMIT = { "rlimit" }; /* RESOURCE SOFT HARD, as numbers */
/* Without an image: a bit for each capability that stays in the bounding set. Absent for all. */
static const struct number_key KEY_BOUNDING_SET = { "bounding_set" };
/* It asks for effective capabilities, which only root has. */
static const struct flag_key KEY_NEEDS_CAPABILITIES = { "needs_capabilities" };

/* ---- "start": the sandbox, the output and the input */

static const struct text_key KEY_REFUSAL = { "refusal" }; /* why the task must not start */
/* Look for the program in the sandbox before PATH. */
static const struct flag_key KEY_SANDBOX_FIRST = { "sandbox_first" };
static const struct number_key KEY_TIME_LIMIT_MS = { "time_limit_ms" };
static const struct text_key KEY_CREDENTIAL = { "credential" };
static const struct text_key KEY_GROUP_SANDBOX = { "group_sandbox" };
static const struct text_key KEY_TASK_ID = { "task_id" };
/* A place in the sandbox, for the `source` that follows. */
static const struct list_key KEY_VOLUME = { "volume" };
static const struct list_key KEY_SOURCE = { "source" }; /* a path in the group's sandbox */
static const struct flag_key KEY_IS_ATTACHED = { "is_attached" };
static const struct flag_key KEY_HAS_INPUT = { "has_input" };
static const struct number_key KEY_OUTPUT_SIZE = { "output_size" };
static const struct number_key KEY_OUTPUT_FILES = { "output_files" };
static const struct number_key KEY_MIN_FREE_DISK = { "min_free_disk" };
static const struct number_key KEY_HEADROOM_PER_MILLE = { "headroom_per_mille" };

/* ---- "start": the cgroup */

static const struct text_key KEY_CGROUP_UNIFIED = { "cgroup_unified" };
static const struct text_key KEY_CGROUP_MEMORY = { "cgroup_memory" };
static const struct text_key KEY_CGROUP_CPU = { "cgroup_cpu" };
static const struct text_key KEY_CGROUP_CPUACCT = { "cgroup_cpuacct" };
static const struct text_key KEY_CGROUP_PIDS = { "cgroup_pids" };
static const struct text_key KEY_CGROUP_DEVICES = { "cgroup_devices" };
static const struct flag_key KEY_SHARES_LIMITS = { "shares_limits" };

/* ---- "start" and "resize": limits and persistent volumes */

static const struct number_key KEY_CPUS = { "cpus" };       /* in thousandths */
static const struct number_key KEY_CPU_CAP = { "cpu_cap" }; /* in thousandths, or INT64_MAX */
static const struct number_key KEY_MEM = { "mem" };
static const struct number_key KEY_MEM_CAP = { "mem_cap" };
static const struct flag_key KEY_LIMIT_SWAP = { "limit_swap" };
static const struct number_key KEY_PROCESSES = { "processes" };
static const struct list_key KEY_ALLOW = { "allow" }; /* a device, as MAJOR:MINOR */
static const struct list_key KEY_DENY = { "deny" };
/* In "resize": a device that the run must not have open. */
static const struct list_key KEY_FOREIGN = { "foreign" };
static const struct text_key KEY_WORK_DIR = { "work_dir" };
static const struct text_key KEY_VOLUMES = { "volumes" }; /* see volumes.h */
static const struct text_key KEY_GROUP_VOLUMES = { "group_volumes" };

/* ---- "start": what to fetch */

/* Each is followed by its `file` and `how`. */
static const struct list_key KEY_URI = { "uri" };
static const struct list_key KEY_FILE = { "file" };
static const struct list_key KEY_HOW = { "how" }; /* any of the FETCH_ letters */
static const struct text_key KEY_FETCHER = { "fetcher" };
static const struct number_key KEY_FETCHER_MEMORY = { "fetcher_memory" };
static const struct list_key KEY_FETCHER_ENV = { "fetcher_env" };
static const struct number_key KEY_STALL_TIMEOUT_MS = { "stall_timeout_ms" };
static const struct text_key KEY_FRAMEWORKS_HOME = { "frameworks_home" };
static const struct text_key KEY_HADOOP = { "hadoop" };
static const struct text_key KEY_CACHE = { "cache" };
static const struct number_key KEY_CACHE_SIZE = { "cache_size" };
static const struct text_key KEY_CACHE_GENERATION = { "cache_generation" };

/* ---- "start": the container of a task with an image */

static const struct text_key KEY_IMAGE = { "image" };
static const struct text_key KEY_PODMAN = { "podman" };
static const struct flag_key KEY_IS_DOCKER = { "is_docker" };
static const struct flag_key KEY_FORCE_PULL = { "force_pull" };
static const struct flag_key KEY_PRIVILEGED = { "privileged" };
/* The task is to be root, in a user namespace unless its user is the host's root. */
static const struct flag_key KEY_IMAGE_ROOT = { "image_root" };
/* The capabilities that the container's root gives up, as a mask. */
static const struct number_key KEY_ROOT_DROPS = { "root_drops" };
static const struct text_key KEY_REGISTRY_CONFIG = { "registry_config" };
static const struct text_key KEY_REGISTRY_LOGIN = { "registry_login" };
static const struct list_key KEY_OPTION = { "option" }; /* for `podman create` */
static const struct text_key KEY_ENTRYPOINT = { "entrypoint" };
/* Of a command that the image completes. */
static const struct list_key KEY_WORD = { "word" };
/* Each is followed by its `mount_at` and `mount_how`. A run without an image has these too. */
static const struct list_key KEY_MOUNT = { "mount" };
static const struct list_key KEY_MOUNT_AT = { "mount_at" };
static const struct list_key KEY_MOUNT_HOW = { "mount_how" }; /* any of the MOUNT_ letters */
static const struct list_key KEY_GPU = { "gpu" };
static const struct list_key KEY_GPU_NODE = { "gpu_node" };
static const struct flag_key KEY_NEEDS_GPU_DRIVER = { "needs_gpu_driver" };
static const struct list_key KEY_GPU_LIBRARIES = { "gpu_libraries" }; /* a directory */
static const struct text_key KEY_GPU_SMI = { "gpu_smi" };
/* The working directory, which mezzo-container adds for mezzo-init. */
static const struct text_key KEY_DIRECTORY = { "directory" };

/* ---- "kill" */

static const struct number_key KEY_GRACE_MS = { "grace_ms" };

/* ---- "probe" and "probed" */

static const struct number_key KEY_KIND = { "kind" }; /* an `enum probe_kind` */
static const struct number_key KEY_TIMEOUT_MS = { "timeout_ms" };
static const struct flag_key KEY_IS_HELPER = { "is_helper" }; /* the program is mezzo-probe */
/* Present only if the probe gave an answer. */
static const struct number_key KEY_CODE = { "code" };
static const struct flag_key KEY_TIMED_OUT = { "timed_out" };

/* ---- Any answer */

static const struct text_key KEY_MESSAGE = { "message" };

/* ---- "busy" */

static const struct flag_key KEY_STALLED = { "stalled" };
static const struct flag_key KEY_CANNOT_DIE = { "cannot_die" };

/* ---- "started", and "ended" for a run that had started */

static const struct number_key KEY_PID = { "pid" };
static const struct text_key KEY_CONTAINER = { "container" };
static const struct text_key KEY_ADDRESS = { "address" };

/* ---- "ended": the members of `struct run_end` */

static const struct number_key KEY_ENDING = { "ending" };
static const struct number_key KEY_STATUS = { "status" };
static const struct flag_key KEY_KILLED = { "killed" };
static const struct number_key KEY_OUTPUT_BYTES = { "output_bytes" };
static const struct number_key KEY_FAILURE = { "verdict" };
static const struct number_key KEY_PEAK_MEMORY = { "peak_memory" };
static const struct number_key KEY_CPU_MS = { "cpu_ms" };
static const struct number_key KEY_THROTTLED_MS = { "throttled_ms" };
static const struct flag_key KEY_HAD_INPUT = { "had_input" };
static const struct number_key KEY_INPUT_BYTES = { "input_bytes" };

/* ---- "resized" */

static const struct number_key KEY_RESULT = { "result" }; /* an `enum resize_result` */

/* ---- Values that both ends must spell alike */

#define ROOT_ALLOWED "allowed"

#define FETCH_EXECUTABLE "x"
#define FETCH_EXTRACT "e"
#define FETCH_CACHE "c"

#define MOUNT_READ_ONLY "r"
#define MOUNT_CREATE "c" /* create the source if it is missing */
#define MOUNT_NAMED "n"  /* the source is the name of a volume under named-volumes/UID */
