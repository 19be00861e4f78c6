app: chromium
about: Chromium and Google Chrome.

# Paths are globs. Whatever these programs start belongs to the app too, so its helpers need no line.
programs:
  - /usr/bin/chromium
  - /usr/bin/chromium-browser
  - /usr/bin/google-chrome
  - /usr/bin/google-chrome-stable
  - /usr/lib*/chromium*/chromium
  - /usr/lib*/chromium*/chromium-browser
  - /opt/google/chrome*/chrome
  - /snap/bin/chromium
  - /snap/chromium/*/chrome
  - "*/ms-playwright/chromium*/chrome"

# Classes, titles, arguments and typed text are matched by regular expressions. Arguments are joined by spaces.
window_classes: ['(?i)^(chromium|google-chrome)']
windowless_arguments: [' --?headless\b', ' --?ozone-platform=headless']

control:
  ports: [9222]
  port_arguments: [' --?remote-debugging-port=(\d+)']
  port_files: ["*/DevToolsActivePort"]
  pipe_arguments: [' --?remote-debugging-pipe\b']

code:
  arguments:
    - '(?i) (--?app=)?(javascript:|data:\S*(html|xml).*(;base64,|%3C|<script|\bon\w+\s*=))'
    - ' --?((renderer|utility|zygote)-cmd-prefix|gpu-launcher|browser-subprocess-path)=\S'
  pages: ["*.htm", "*.html", "*.xhtml", "*.mhtml", "*.svg", "*.js"]
  console_keys: [control+shift+j]
  tools_keys: [F12, control+shift+i, control+shift+c]
  address_keys: [control+l, alt+d, F6, control+t, control+n, control+shift+n]
  urls: ['(?i)^\s*javascript:', '(?i)^\s*data:\S*(html|xml).*(;base64,|%3C|<script|\bon\w+\s*=)']
  scripts:
    - '(^|[^/\w.-])(document|window|navigator)\.\w+.*[(=]'
    - '\b(fetch|eval)\(|XMLHttpRequest|\.(submit|click)\(\)|\$\$?\('
  console_windows: ['^DevTools\b(?!.* - (Chromium|Google Chrome)$)']
