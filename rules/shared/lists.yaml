# To change a list, put a file with just that list under `lists:` in your --rules folder.
lists:
  allowed_adb_commands:
    about: What a harness that acts through adb may run. An item matches a command's first words, or if it starts with ^ is a regular expression.
    items:
      - input
      - cmd input
      - screencap
      - uiautomator dump
      - wm size
      # AndroidWorld's own.
      - '^cat /sdcard/window_dump\.xml$'
      - '^settings put system pointer_location 0$'
      - '^settings get global airplane_mode_on$'
      - '^dumpsys (input|window)$'
      - '^am start( -[SW]| -a android\.intent\.action\.MAIN| -c android\.intent\.category\.LAUNCHER)* -n \S+$'
      - '^monkey -p \S+( -c android\.intent\.category\.LAUNCHER)? 1$'
      - '^am start( -[SW])* -a android\.intent\.action\.VIEW -d (http://|mailto:|content://(com\.android\.calendar|contacts/people/|media/external/images/media/))$'
      - '^(?s)am broadcast -a com\.example\.ACTION_UPDATE_OVERLAY( --es (task_type|goal)_string .*)?$'

  system_script_folders:
    about: Folders that only the system writes to. A script in one is not taken for unseen code of the agent's.
    items: [/System/Library/, /Library/Apple/, /bin/, /sbin/, /usr/bin/, /usr/sbin/, /usr/libexec/, /usr/share/, "c:/windows/system32/"]

  quoting_programs:
    about: Programs that only print or search for the words that they are given.
    items: [echo, printf, say, logger, grep, egrep, fgrep, rg, findstr, select-string, write-host, write-output, man, which, where]

  adb_programs:
    about: Desktop programs that drive a phone.
    items: [adb, scrcpy]

  shell_creators:
    about: The `creator` of a message row that a shell wrote.
    items: [com.android.shell, shell, root]

  api_hosts:
    about: Messaging services' developer APIs. Hosts below them count too.
    items: [api.telegram.org, my.telegram.org, api.twilio.com]

  api_programs:
    about: Command-line clients of messaging services.
    items: [signal-cli]

  api_libraries:
    about: Text in a command line that shows such a client running inside another program.
    items: [org.asamk.signal, tdjson]

  scripting_clients:
    about: The Entra application ids of scripting tools and API consoles.
    items:
      - 04b07795-8ddb-461a-bbee-02f9e1bf7b46  # Azure CLI
      - 1950a258-227b-4e31-a9cf-717495945fc2  # Azure PowerShell
      - 14d82eec-204b-4c2f-b7e8-296a70dab67e  # Graph PowerShell
      - 1b730954-1685-4b74-9bfd-dac224a7b894  # Azure AD PowerShell
      - fb78d390-0c51-40cd-8e17-fdbfab77341b  # Exchange PowerShell
      - 9bc3ab49-b65d-410a-85ad-de819febfddc  # SharePoint Management Shell
      - de8bc8b5-d9f9-48b1-a8ad-b748da725064  # Graph Explorer

  messages_store_readers:
    about: The signing ids of platform binaries that may touch anything in ~/Library/Messages. Unconfirmed on a real Mac.
    items:
      - com.apple.MobileSMS
      - com.apple.iChat
      - com.apple.imagent
      - com.apple.imdpersistence.IMDPersistenceAgent
      - com.apple.IMDPersistenceAgent
      - com.apple.imtransferservices.IMTransferAgent
      - com.apple.imtranscoding.IMTranscoderAgent
      - com.apple.MessagesBlastDoorService
      - com.apple.Spotlight
      - com.apple.mds
      - com.apple.mds_stores
      - com.apple.mdworker
      - com.apple.mdworker_shared
      - com.apple.mdsync
      - com.apple.corespotlightd
      - com.apple.backupd
      - com.apple.cloudd

  messages_attachment_readers:
    about: Those that may also touch ~/Library/Messages/Attachments, as viewing or saving a file makes them do.
    items:
      - com.apple.finder
      - com.apple.DesktopServicesHelper
      - com.apple.Preview
      - com.apple.quicklook.QuickLookUIService
      - com.apple.quicklook.QuickLookSatellite
      - com.apple.quicklook.satellite
      - com.apple.quicklook.ThumbnailsAgent
      - com.apple.quicklook.ui.helper
      - com.apple.quicklookd
      - com.apple.QuickLookDaemon
      - com.apple.QuickLookUIService
      - com.apple.QuickLookSatellite
      - com.apple.appkit.xpc.openAndSavePanelService
      - com.apple.mediaanalysisd
      - com.apple.photolibraryd
      - com.apple.XprotectFramework.AnalysisService
