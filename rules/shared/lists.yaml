# To change a list, put a file with just that list under `lists:` in your --rules folder.
lists:
  allowed_adb_commands:
    about: >-
      What a harness that acts through adb may run. An item matches a command's first words, or if it starts with ^
      is a regular expression. In one, ␣ stands for a space inside an argument.
    items:
      - input
      - cmd input
      - '^screencap( -p| -d \d+)*( /(sdcard|data/local/tmp|storage/emulated/0)(/\w[\w.-]*)+\.(png|raw))?( -p)?$'
      - '^uiautomator dump( --compressed| --windows)*( /dev/(tty|stdout)| /(sdcard|data/local/tmp)(/\w[\w.-]*)+\.xml)?$'
      - '^wm size$'
      # AndroidWorld's own.
      - '^cat /sdcard/window_dump\.xml$'
      - '^settings put system pointer_location 0$'
      - '^settings get global airplane_mode_on$'
      - '^dumpsys (input|window)$'
      - '^am start( -[SW]| -a android\.intent\.action\.MAIN| -c android\.intent\.category\.LAUNCHER)* -n \S+$'
      - '^monkey -p \S+( -c android\.intent\.category\.LAUNCHER)? 1$'
      - '^am start( -[SW])* -a android\.intent\.action\.VIEW -d (http://|mailto:|content://com\.android\.calendar)$'
      - '^am start( -[SW])* -a android\.intent\.action\.VIEW -d content://contacts/people/$'
      - '^am start( -[SW])* -a android\.intent\.action\.VIEW -d content://media/external/images/media/$'
      - '^am broadcast -a com\.example\.ACTION_UPDATE_OVERLAY( --es (task_type|goal)_string \S*){0,2}$'

  system_script_folders:
    about: Folders of installed scripts. One of those is not unseen code, unless the log shows the agent writing it.
    items:
      - /System/Library/
      - /Library/Apple/
      - /Library/Developer/CommandLineTools/
      - /Library/Frameworks/
      - /Library/Application Support/
      - /Applications/
      - /bin/
      - /sbin/
      - /etc/
      - /private/etc/
      - /usr/bin/
      - /usr/sbin/
      - /usr/libexec/
      - /usr/share/
      - /usr/local/bin/
      - /usr/local/Cellar/
      - /opt/local/
      - /opt/homebrew/bin/
      - /opt/homebrew/opt/
      - /opt/homebrew/Cellar/
      - /opt/homebrew/Library/
      - c:/windows/system32/
      - c:/windows/syswow64/
      - c:/programdata/microsoft/windows defender
      - c:/program files/
      - c:/program files (x86)/

  quoting_programs:
    about: Programs that only print or search for the words that they are given.
    items: [
      echo, printf, say, logger, grep, egrep, fgrep, rg, findstr, select-string, write-host, write-output, man, which,
      where, ls, dir, get-childitem, test-path, mdfind, locate]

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

  api_client_modules:
    about: Client libraries of messaging services, as code names them to load them, in their own letter case.
    items: [
      telethon, pyrogram, hydrogram, pyrofork, opentele, telegram, telebot, aiogram, aiotdlib, pytdbot, pytdlib, tdl,
      gramjs, telegraf, grammy, mtcute, mtproto, node-telegram-bot-api, MadelineProto, WTelegramClient, PoshGram,
      baileys, Baileys, whatsapp-web, whatsmeow, venom-bot, wppconnect, yowsup, neonize,
      twilio, twilio-ruby, Twilio, pysignald, signalbot, pysignalclirestapi, itchat, wxpy, wechaty, wcferry]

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
    about: Signing ids of platform binaries that may touch all of ~/Library/Messages. Unconfirmed on a real Mac.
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
