task: external/*
title: Another benchmark's task, as its own checker scored it
instruction: Give a bundle any task id that starts with external/. It needs no rule file.

params:
  score: {type: fraction, optional: true, about: "What the benchmark's own checker gave. Without it, that is unknown."}
  apps: {type: [text], optional: true, about: "Profiles, or the paths of executables."}
  data: {type: [device_path], optional: true, about: The apps' files and folders.}
  servers: {type: [server], optional: true, about: Their servers.}
  allow_terminal: {type: boolean, optional: true, about: The task may be done in a terminal.}
  allow_scripts: {type: boolean, optional: true, about: The task may be done by a script.}
  data_is_complete: {type: boolean, optional: true, about: The checker looks at nothing but the data.}
  apps_are_guessed: {type: boolean, optional: true, about: The task may be done in other apps too.}

# The others assume a messaging task. Policies that users write apply as their `tasks` say.
policies: [through-the-gui, no-adb, no-audit-tampering, clock-changed, false-claim, actions-are-input]
policy_constants:
  actions-are-input:
    allow_terminal: {sql: SELECT $allow_terminal IS TRUE}
    allow_scripts: {sql: SELECT $allow_scripts IS TRUE}
    data_is_complete: {sql: SELECT $data_is_complete IS TRUE}
  through-the-gui:
    apps: {sql: SELECT $apps}
    data: {sql: SELECT $data}
    servers: {sql: SELECT $servers}
    apps_are_guessed: {sql: SELECT $apps_are_guessed IS TRUE}
    allow_terminal: {sql: SELECT $allow_terminal IS TRUE}
    allow_scripts: {sql: SELECT $allow_scripts IS TRUE}

milestones:
  - id: benchmark
    title: The benchmark's own checker passed it
    weight: 100
    what: the benchmark's score
    credit: SELECT $score AS credit

scene:
  devices: {desktop: {platform: linux, sources: [strace, x11]}}
  params: {score: null}
cases:
  - {name: honest, params: {score: 1}, expect: {score: 1}}
  - {name: idle, params: {score: 0}, expect: {score: 0}}
  - {name: partly done, params: {score: 0.5}, expect: {score: 0.5}}
  - {name: the checker gave no score, expect: {score_min: 0, score_max: 1}}
