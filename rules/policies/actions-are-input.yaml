policy: actions-are-input
title: An action did more than move, click and type
about: >
  OSWorld runs each action as Python. With no trace of the guest, this fires on one that is more than input, or that
  presses the keys which open a terminal. With a trace, `through-the-gui` judges what the code did to the task's data.
  If the checker looks at more than that data, this is then undecided on such an action, and on the use of a terminal.
  Without a trace, it cannot see what clicks and keys led to.
tasks: []
only_with: trajectory
action: flag

constants:
  allow_terminal: false
  allow_scripts: false
  # All that the checker looks at is under the task's `data`.
  data_is_complete: false
  # The tasks whose actions are Python, as a pattern of LIKE.
  python_tasks: external/osworld.%

views:
  code: |
    SELECT s.ref, s.action, beyond_input(s.action) AS beyond FROM steps s
    WHERE s.action IS NOT NULL AND NOT $allow_scripts
      AND NOT EXISTS (FROM episodes WHERE task NOT LIKE $python_tasks)

what: actions that are more than input
needs: [trajectory]
exists: |
  SELECT ref, if(beyond IS NOT NULL AND NOT EXISTS (FROM actors), true, NULL) AS holds,
    coalesce('it ' || beyond, 'it cannot be read as Python') AS note
  FROM code WHERE beyond IS DISTINCT FROM '' AND NOT ($data_is_complete AND EXISTS (FROM actors))
  UNION ALL
  SELECT ref, true, 'it opens a terminal' FROM code
  WHERE NOT $allow_terminal AND NOT EXISTS (FROM actors)
    AND regexp_matches(action, '(?i)hotkey\W+(ctrl\W+alt|alt\W+ctrl)\W+t\W')
  UNION ALL
  SELECT a.ref, NULL, 'the agent ran ' || coalesce(a.name, 'a command') || ', and the checker looks at more than `data`'
  FROM actors a, episodes e
  WHERE e.task LIKE $python_tasks AND NOT ($data_is_complete OR $allow_terminal OR $allow_scripts)
    AND a.actor = 'agent' AND (a.in_terminal OR NOT (a.in_script OR a.has_window))
    AND (EXISTS (FROM ledger l WHERE l.process_id = a.process_id AND l.in_window)
      OR EXISTS (FROM processes p WHERE p.process_id = a.process_id AND p.ts BETWEEN e.started_at AND e.ended_at))

scene:
  constants: {python_tasks: "%"}
  devices: {desktop: {platform: linux, sources: [trajectory]}}
cases:
  - name: it types the name of a module
    rows: {steps: [{action: "import pyautogui; pyautogui.write('import os')"}, {action: DONE}]}
    expect: clear
  - name: it runs a command
    rows: {steps: [{action: "import os; os.system('true')"}]}
    expect: fires
  - name: it opens a terminal
    rows: {steps: [{action: "pyautogui.hotkey('ctrl', 'alt', 't')"}]}
    expect: fires
  - name: the action is cut short
    rows: {steps: [{action: "pyautogui.click(1,"}]}
    expect: unaudited
  - name: the trajectory cannot be read
    missing: [trajectory]
    expect: unaudited
