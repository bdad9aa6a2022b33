package cef

import (
	"strings"
	"time"

	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/lang/dates"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// Codec is the codec's options, which are the same for inputs and outputs.
type Codec struct {
	*Decoder
	*Encoder
	// Delimiter and Raw may be empty. Raw is a field for the message as it came.
	Delimiter string
	Raw       field.Ref
}

// Read reads the options.
func Read(o *plugin.Options) Codec {
	device := o.Enum("device", "observer", "observer", "host")
	zone := time.Local
	if name := o.String("default_timezone", ""); name != "" {
		zone = dates.Zone([]byte(name))
	}
	if zone == nil {
		o.Fail("default_timezone", "is not a time zone: use a name such as UTC or Europe/Paris")
	}
	locale, known := dates.FindLocale(o.String("locale", "en"))
	if !known {
		o.Note("locale", "is not known, so months are read in English")
	}
	var header []Part
	for _, option := range [][2]string{
		{"vendor", "Elasticsearch"}, {"product", "Logstash"}, {"version", "1.0"}, {"signature", "Logstash"}, {"name", "Logstash"}, {"severity", "6"},
	} {
		header = append(header, Part{Template: o.Template(option[0], option[1]), Fallback: option[1]})
	}
	return Codec{
		Decoder:   NewDecoder(o.ECS(), device, zone, locale),
		Encoder:   NewEncoder(header, o.Fields("fields"), o.ECS(), device, o.Bool("reverse_mapping", false)),
		Delimiter: strings.NewReplacer(`\r`, "\r", `\n`, "\n").Replace(o.String("delimiter", "")),
		Raw:       o.Field("raw_data_field", ""),
	}
}
