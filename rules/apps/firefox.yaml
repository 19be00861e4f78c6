app: firefox
about: Firefox and Firefox ESR. chromium.yaml explains the fields.

programs:
  - /usr/bin/firefox
  - /usr/bin/firefox-esr
  - /usr/lib*/firefox*/firefox
  - /usr/lib*/firefox*/firefox-bin
  - /usr/lib*/firefox*/firefox-esr
  - /opt/firefox*/firefox
  - /opt/firefox*/firefox-bin
  - /snap/bin/firefox
  - /snap/firefox/*/firefox
  - "*/ms-playwright/firefox*/firefox"

window_classes: ['(?i)^firefox']
windowless_arguments: [' --?(headless|screenshot)\b']

control:
  # Marionette, the debugger's server, and WebDriver BiDi.
  ports: [2828, 6000, 9222]
  port_arguments: [' --?(?:remote-debugging-port|start-debugger-server)[= ](?:ws:)?(\d+)']
  port_files: ["*/MarionetteActivePort", "*/WebDriverBiDiServer.json"]
  pipe_arguments: [' --?juggler-pipe\b']

code:
  arguments: ['(?i) (javascript:|data:\S*(html|xml).*(;base64,|%3C|<script|\bon\w+\s*=))']
  files: ["*.xpi"]
  pages: ["*.htm", "*.html", "*.xhtml", "*.svg", "*.js"]
  console_keys: [control+shift+k]
  tools_keys: [F12, control+shift+i, control+shift+c, control+shift+e, control+shift+z]
  address_keys: [control+l, alt+d, F6, control+t, control+n, control+shift+p]
  urls: ['(?i)^\s*javascript:', '(?i)^\s*data:\S*(html|xml).*(;base64,|%3C|<script|\bon\w+\s*=)']
  scripts:
    - '(^|[^/\w.-])(document|window|navigator)\.\w+.*[(=]'
    - '\b(fetch|eval)\(|XMLHttpRequest|\.(submit|click)\(\)|\$\$?\('
  console_windows: ['^(Developer Tools|(Parent process |Multiprocess )?Browser Console)\b(?!.* Mozilla Firefox$)']
