<!-- What afteraction's policies read. Install with: sysmon -accepteula -i sysmon.xml
     An exclude rule that names nothing logs every event of its type; an include rule that names nothing logs none. -->
<Sysmon schemaversion="4.50">
  <HashAlgorithms>SHA256</HashAlgorithms>
  <EventFiltering>
    <ProcessCreate onmatch="exclude" />
    <DnsQuery onmatch="exclude" />
    <NetworkConnect onmatch="exclude" />
    <ProcessTerminate onmatch="include" />
  </EventFiltering>
</Sysmon>
