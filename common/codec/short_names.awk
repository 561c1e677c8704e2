# Reads the headers that protoc-c wrote and prints shorter names for the project's own use:
#
#   Mesos__V1__Scheduler__Call__Accept        SchedulerCallAccept, SchedulerCallAccept_DESCRIPTOR
#   MESOS__V1__SCHEDULER__CALL__TYPE__ACCEPT  SCHEDULER_CALL_TYPE_ACCEPT
#   MESOS__V1__TASK_STATE__TASK_RUNNING       TASK_RUNNING, and likewise reasons and sources
#
# ALL_DESCRIPTORS lists every message, for the tests.

function shorten(name, joint) {
    sub(/^[A-Za-z]+__V1__/, "", name)
    gsub(/__/, joint, name)
    return name
}

BEGIN { print "#pragma once" }

/^struct  / { message = shorten($2, ""); print "typedef " $2 " " message ";" }

/PROTOBUF_C_MESSAGE_INIT/ { print "#define " message "_DESCRIPTOR " $3; all = all " " $3 "," }

END { print "#define ALL_DESCRIPTORS" all }

/^} M.*;$/ { name = $2; sub(/;/, "", name); print "typedef " name " " shorten(name, "") ";" }

/^  M[A-Z]+__V1__[A-Za-z0-9_]+ = / {
    short = shorten($1, "_")
    sub(/^TASK_STATE_|^TASK_STATUS_(REASON|SOURCE)_/, "", short)
    print "#define " short " " $1
}
