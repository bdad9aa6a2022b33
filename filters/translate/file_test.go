package translate

import (
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestCSVAsPeopleSaveItGivesTheSameDictionary(t *testing.T) {
	for name, text := range map[string]string{
		"blank lines":   "\ndb,Back\n   \n\t\n,\nweb,Front desk\n\n",
		"padding":       "db , Back\n \"web\" , \"Front desk\" \n",
		"plain padding": "db,Back\nweb , Front desk \n",
		"semicolons":    "db;Back, office\nweb;Front desk\n",
		"named":         "sep=;\r\nweb;Front desk\r\n",
		"tabs":          "db\tBack\nweb\tFront desk",
		"empty columns": "db,Back,,\nweb,Front desk,,\n",
		"old Mac":       "db,Back\rweb,Front desk\r",
		"CR, then LF":   "db,Back\rweb,Front desk\n",
		"CR, then CRLF": "web,Front desk\rdb,Back\r\n",
		"two lines":     "db,\"Back\r\n\r\noffice\"\r\nweb,Front desk\r\n",
		"repeated":      "web,old\nweb,Front desk\n",
	} {
		_, settings := withFile(t, "d.csv", text)
		filtertest.Check(t, Spec(), []filtertest.Case{{Name: name, Settings: settings, In: "web", Want: `{"message":"Front desk"}`}})
	}
}

func TestADecimalCommaDoesNotSeparate(t *testing.T) {
	_, settings := withFile(t, "d.csv", "db;0,25\nweb;1,5\n")
	filtertest.Check(t, Spec(), []filtertest.Case{{Name: "semicolons", Settings: settings, In: "web", Want: `{"message":"1,5"}`}})
}
