app: libreoffice
about: Writer, Calc, Impress and the rest of LibreOffice. chromium.yaml explains the fields.

# Its own `python` is left out, since that is how a script reaches UNO.
programs:
  - /usr/bin/libreoffice
  - /usr/bin/soffice
  - /usr/bin/localc
  - /usr/bin/lowriter
  - /usr/bin/loimpress
  - /usr/bin/lodraw
  - /usr/lib*/libreoffice/program/soffice
  - /usr/lib*/libreoffice/program/oosplash
  - /usr/lib*/libreoffice/program/soffice.bin
  - /opt/libreoffice*/program/soffice
  - /opt/libreoffice*/program/oosplash
  - /opt/libreoffice*/program/soffice.bin
  - /snap/bin/libreoffice*

window_classes: ['(?i)^(libreoffice|soffice)']
windowless_arguments: [' --?(headless|invisible|convert-to|print-to-file)\b']
lock_files: ["*/.~lock.*#"]

control:
  ports: [2002]
  # A second launch hands its arguments to the open instance through this pipe.
  sockets: ["*/OSL_PIPE_*"]
  port_arguments: [' --?accept=\S*port=(\d+)']

code:
  arguments: ['(?i) (macro:|vnd\.sun\.star\.script:|service:|\.uno:)']
  files: ["*.xba", "*/Scripts/*.py", "*/Scripts/*.js", "*/Scripts/*.bsh", "*.oxt"]
  editor_windows: ['LibreOffice(Dev)? Basic$']
  run_keys: [F5, F8, shift+F8]
