// Package cef reads and writes ArcSight's Common Event Format, with the field names of Logstash's codec.
package cef

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/lang/field"
)

// dictionary has a line for each extension: its key, its full name, and its field in ECS. A dash is a key
// that is the full name. A star marks a time, and DEVICE is the host or the observer.
const dictionary = `
act deviceAction event.action
agt agentAddress agent.ip
ahost agentHostName agent.name
aid agentId agent.id
amac agentMacAddress agent.mac
app applicationProtocol network.protocol
art agentReceiptTime *event.created
at agentType agent.type
atz agentTimeZone cef.agent.timezone
av agentVersion agent.version
cat deviceEventCategory cef.category
catdt categoryDeviceType cef.device_type
cnt baseEventCount cef.base_event_count
dtz deviceTimeZone event.timezone
dvc deviceAddress DEVICE.ip
dvcmac deviceMacAddress DEVICE.mac
dvcpid deviceProcessId process.pid
end endTime *event.end
fname fileName file.name
fsize fileSize file.size
in bytesIn source.bytes
mrt managerReceiptTime *event.ingested
msg message message
out bytesOut destination.bytes
outcome eventOutcome event.outcome
proto transportProtocol network.transport
reason Reason event.reason
request requestUrl url.original
rt deviceReceiptTime *@timestamp
start startTime *event.start
- agentNtDomain cef.agent.registered_domain
- agentDnsDomain cef.agent.registered_domain
- agentTranslatedAddress cef.agent.nat.ip
- customerExternalID organization.id
- customerURI organization.name
- deviceDirection network.direction
- deviceDnsDomain DEVICE.registered_domain
- deviceFacility log.syslog.facility.code
- deviceInboundInterface observer.ingress.interface.name
- deviceNtDomain cef.nt_domain
- deviceOutboundInterface observer.egress.interface.name
- devicePayloadId cef.payload_id
- deviceProcessName process.name
- deviceTranslatedAddress host.nat.ip
- deviceVersion observer.version
- eventId event.id
- externalId cef.external_id
- fileCreateTime file.created
- fileHash file.hash
- fileId file.inode
- fileModificationTime *file.mtime
- filePath file.path
- filePermission file.group
- fileType file.extension
- oldFileCreateTime *cef.old_file.created
- oldFileHash cef.old_file.hash
- oldFileId cef.old_file.inode
- oldFileModificationTime *cef.old_file.mtime
- oldFileName cef.old_file.name
- oldFilePath cef.old_file.path
- oldFilePermission cef.old_file.group
- oldFileSize cef.old_file.size
- oldFileType cef.old_file.extension
- rawEvent event.original
- requestClientApplication user_agent.original
- requestContext http.request.referrer
- requestCookies cef.request.cookies
- requestMethod http.request.method
- type cef.type`

// endDictionary is the same for the two ends of a connection. END is source or destination, and E its
// first letter.
const endDictionary = `
Ehost ENDHostName END.domain
Elat ENDGeoLatitude END.geo.location.lat
Elong ENDGeoLongitude END.geo.location.lon
Emac ENDMacAddress END.mac
Entdom ENDNtDomain END.registered_domain
Epid ENDProcessId END.process.pid
Epriv ENDUserPrivileges END.user.group.name
Eproc ENDProcessName END.process.name
Ept ENDPort END.port
Euid ENDUserId END.user.id
Euser ENDUserName END.user.name
- ENDDnsDomain END.registered_domain
- ENDServiceName END.service.name
- ENDTranslatedAddress END.nat.ip
- ENDTranslatedPort END.nat.port`

// extension is a line of the dictionary.
type extension struct {
	key, name string
	ecs       []string
	isTime    bool
}

// extensions returns all that are known. device is "observer" or "host".
func extensions(device string) []extension {
	text := strings.ReplaceAll(dictionary, "DEVICE", device) + "\nsrc sourceAddress source.ip\ndst destinationAddress destination.ip"
	if device == "host" {
		text += "\ndvchost deviceHostName host.name\n- deviceExternalId host.id"
	} else {
		text += "\ndvchost deviceHostName observer.hostname\n- deviceExternalId observer.name"
	}
	for _, end := range []string{"source", "destination"} {
		text += strings.NewReplacer("END", end, "\nE", "\n"+end[:1]).Replace(endDictionary)
	}
	for owner, parent := range map[string]string{"agent": "cef.agent", "source": "cef.source", "destination": "cef.destination", "device": "cef"} {
		for zone, member := range map[string]string{"Zone": ".zone", "TranslatedZone": ".translated_zone"} {
			text += "\n- " + owner + zone + "ExternalID " + parent + member + ".external_id"
			text += "\n- " + owner + zone + "URI " + parent + member + ".uri"
		}
	}
	const customFields = 15
	for _, custom := range [][3]string{{"cs", "String", "string"}, {"cn", "Number", "number"}, {"cfp", "FloatingPoint", "floating_point"}, {"c6a", "IPv6Address", "ipv6_address"}} {
		for i := 1; i <= customFields; i++ {
			n := strconv.Itoa(i)
			key := custom[0] + n
			name := "deviceCustom" + custom[1] + n
			parent := "cef.device_custom_" + custom[2] + "_" + n
			text += "\n" + key + " " + name + " " + parent + ".value"
			text += "\n" + key + "Label " + name + "Label " + parent + ".label"
		}
	}

	var all []extension
	for words := range slices.Chunk(strings.Fields(text), 3) {
		path, isTime := strings.CutPrefix(words[2], "*")
		x := extension{key: words[0], name: words[1], ecs: strings.Split(path, "."), isTime: isTime}
		if x.key == "-" {
			x.key = x.name
		}
		all = append(all, x)
	}
	return all
}

// field returns the field that an extension is kept in.
func (x extension) field(ecs bool) field.Ref {
	if ecs {
		return field.Of(x.ecs...)
	}
	return field.Of(x.name)
}
