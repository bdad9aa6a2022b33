package kafka

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/pipeline/pipeline/internal/transport/kafkaclient/kafkatest"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
)

func TestEveryMechanismLogsInOverTLSAndAWrongPasswordHoldsTheEvents(t *testing.T) {
	t.Parallel()
	authority := tlstest.New(t)
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			c := kafkatest.Start(t, 1, kfake.TLS(authority.Config), kfake.EnableSASL(), kfake.Superuser(mechanism, "ann", "right-secret"))
			login := func(password string) string {
				return fmt.Sprintf("%stls = { ca = %q }\nsasl = { mechanism = %q, user = 'ann', password = %q }\n", lines, authority.CA, mechanism, password)
			}
			open(t, c, login("right-secret")).Send("x")

			o := open(t, c, login("wrong-secret")+"timeout = '1s'")
			got := o.Expect("r", "", "y")
			o.Log.Await("Kafka refused the login")
			if strings.Contains(o.Log.String()+got.Err.Error(), "wrong-secret") {
				t.Error("the password was shown")
			}
			if stored := c.PartitionInfo("logs", 0).HighWatermark; stored != 1 {
				t.Errorf("got %d records, want 1", stored)
			}
		})
	}
}

func TestAMismatchOfTLSIsExplained(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1, kfake.TLS(tlstest.New(t).Config))
	for text, words := range map[string]string{
		"": "check that tls and sasl match",
		fmt.Sprintf("tls = { ca = %q }", tlstest.New(t).CA): "certificate is not trusted",
	} {
		o := open(t, c, lines+"timeout = '1s'\n"+text)
		o.Expect("r", "", "x")
		o.Log.Await(words)
	}
}

func TestBadClusterSettingsAreNamed(t *testing.T) {
	outputtest.Refuses(t, Spec(), "topic = 'a'", map[string]string{
		"brokers = []":                                            "brokers",
		"brokers = ['a:1', 'b']":                                  "brokers.1",
		"brokers = ['a:9092,b:9092']":                             "one host and its port",
		"brokers = ['kafka://a:9092']":                            "one host and its port",
		"brokers = ['a:1']\nsasl = { user = 'u', password = '' }": "sasl",
	})
}
