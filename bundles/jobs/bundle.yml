name: jobs
version: 1.0.0
description: Lets commands and subagents run in the background.
plugins:
  jobs:
    description: Keeps each session's jobs, and tells its agent when one ends.
    entry: provider:apply
    provides: {jobs: {version: 1.0.0}}
    requires: {tools: {}}
    config:
      type: object
      properties:
        max_live: {type: integer, minimum: 1, default: 10, description: Jobs that one session may run at once.}
        max_wakes: {type: integer, minimum: 0, default: 3, description: Turns that notices may start between two human messages.}
        max_unread: {type: integer, minimum: 1000, default: 1000000, description: Characters of unread output kept for a job. The oldest go first.}

  tools:
    description: Reads, lists and kills jobs.
    entry: tools:apply
    requires: {tools: {}, jobs: {}}
    tools: [job_output, job_list, job_kill]
    config:
      type: object
      properties:
        wait_ms: {type: integer, minimum: 1, default: 30000, description: "How long `job_output` waits, if it is asked to."}
        max_wait_ms: {type: integer, minimum: 1, default: 600000, description: The longest wait that a call may ask for.}
