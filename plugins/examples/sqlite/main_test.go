package main

import (
	"database/sql"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/plugins/sdk/sdktest"
)

// database connects to the output's file as another program would.
func database(t *testing.T, output *sdktest.Output, name string) *sql.DB {
	t.Helper()
	source := url.URL{Scheme: "file", Path: filepath.Join(output.ConfigDir, name)}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func wantMessages(t *testing.T, db *sql.DB, table, want string) {
	t.Helper()
	var got sql.NullString
	if err := db.QueryRow(`SELECT group_concat(event ->> 'message' ORDER BY "offset") FROM ` + table).Scan(&got); err != nil || got.String != want {
		t.Fatalf("the table holds %q (%v), want %q", got.String, err, want)
	}
}

func TestDeliveriesAreAcknowledgedAtTheCommit(t *testing.T) {
	output := sdktest.OpenOutput(t, spec(), "path = 'e.db'\ncommit_interval = '1h'")
	db := database(t, output, "e.db")
	first, second := output.Deliver("a", "b"), output.Deliver(`{"message":"c"}`)
	if first.Answered() || second.Answered() {
		t.Fatal("a delivery was answered before the commit")
	}
	wantMessages(t, db, "events", "")
	if err := output.Flush(); err != nil {
		t.Fatal(err)
	}
	first.MustBeAccepted()
	second.MustBeAccepted()
	wantMessages(t, db, "events", "a,b,c")
}

func TestARedeliveryAddsNoRows(t *testing.T) {
	output := sdktest.OpenOutput(t, spec(), "path = 'e.db'\ncommit_interval = '1ms'")
	first := output.Deliver("a", "b")
	first.MustBeAccepted()
	output.Redeliver(first).MustBeAccepted()
	wantMessages(t, database(t, output, "e.db"), "events", "a,b")
}

func TestAFailedInsertRetriesTheWholeTransaction(t *testing.T) {
	output := sdktest.OpenOutput(t, spec(), "path = 'e.db'\ncommit_interval = '1h'")
	db := database(t, output, "e.db")
	if _, err := db.Exec(`CREATE TRIGGER refuse BEFORE INSERT ON events WHEN new."offset" = 1 BEGIN SELECT raise(ABORT, 'no'); END`); err != nil {
		t.Fatal(err)
	}
	for _, attempt := range []*sdktest.Attempt{output.Deliver("a"), output.Deliver("b")} {
		if got := attempt.Verdicts()[0]; got.Verdict != delivery.Retry {
			t.Errorf("got %+v, want a retry", got)
		}
	}
	wantMessages(t, db, "events", "")
}

func TestNamesStayNames(t *testing.T) {
	output := sdktest.OpenOutput(t, spec(), "path = 'a?b#c%.db'\ntable = 'my \"logs\"'\ncommit_interval = '1ms'")
	output.Deliver("it's").MustBeAccepted()
	wantMessages(t, database(t, output, "a?b#c%.db"), `"my ""logs"""`, "it's")
}
