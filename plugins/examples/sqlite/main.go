// Sqlite is an output plugin that stores events in a SQLite database. It shows how to acknowledge
// at a checkpoint: deliveries share a transaction, and are answered when that commits.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	_ "modernc.org/sqlite"

	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/serve"
)

func main() { serve.Output(spec()) }

type config struct {
	Path           sdk.FilePath  `toml:"path" required:"true" help:"The database file, which is made if it is missing."`
	Table          string        `toml:"table" default:"events" help:"The table, which is made if it is missing."`
	CommitInterval time.Duration `toml:"commit_interval" default:"200ms" min:"1ms" help:"How long a transaction stays open."`
}

func spec() sdk.Spec[sdk.Output] {
	return sdk.NewSpec("sqlite", "Stores events in a SQLite table.", func(c config) (sdk.Output, error) {
		if c.Table == "" || strings.ContainsRune(c.Table, 0) {
			return nil, sdk.Invalid("table", "cannot be empty or hold a NUL character")
		}
		return &output{config: c, table: `"` + strings.ReplaceAll(c.Table, `"`, `""`) + `"`}, nil
	})
}

type output struct {
	config
	table string // quoted
	db    *sql.DB

	mu      sync.Mutex
	current *transaction // nil between transactions
}

type transaction struct {
	*sql.Tx
	insert   *sql.Stmt
	timer    *time.Timer
	receipts []*sdk.Receipt
}

func (o *output) Open(ctx context.Context, _ sdk.Env) (err error) {
	// With synchronous=FULL a commit is on disk, which is what an acknowledgement promises.
	source := url.URL{Scheme: "file", Path: string(o.Path), RawQuery: "_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"}
	if o.db, err = sql.Open("sqlite", source.String()); err != nil {
		return err
	}
	// Epoch and offset identify an event, so a redelivery after a lost answer adds no rows.
	_, err = o.db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS `+o.table+` (
		epoch INTEGER NOT NULL, "offset" INTEGER NOT NULL, time TEXT NOT NULL, event TEXT NOT NULL,
		PRIMARY KEY (epoch, "offset"))`)
	if err != nil {
		return errors.Join(fmt.Errorf("preparing %s: %w", o.Path, err), o.db.Close())
	}
	return nil
}

func (o *output) Write(_ context.Context, d *sdk.Delivery) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.begin(); err != nil {
		return err
	}
	var text []byte
	for e := range d.Events() {
		text = e.AppendJSON(text[:0])
		at := e.Time().UTC().Format("2006-01-02T15:04:05.000Z")
		if _, err := o.current.insert.Exec(int64(d.Epoch), int64(e.Offset()), at, string(text)); err != nil {
			return o.finish(err)
		}
	}
	o.current.receipts = append(o.current.receipts, d.Defer())
	return nil
}

// begin opens a transaction, unless one is open. It outlives the Write that began it.
func (o *output) begin() error {
	if o.current != nil {
		return nil
	}
	tx, err := o.db.Begin()
	if err != nil {
		return err
	}
	insert, err := tx.Prepare(`INSERT INTO ` + o.table + ` (epoch, "offset", time, event) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`)
	if err != nil {
		return errors.Join(err, tx.Rollback())
	}
	// The receipts carry a failed commit's error to the daemon.
	timer := time.AfterFunc(o.CommitInterval, func() { _ = o.Flush(context.Background()) })
	o.current = &transaction{Tx: tx, insert: insert, timer: timer}
	return nil
}

// finish commits or, after a failure, rolls back, and answers every delivery in the transaction.
func (o *output) finish(err error) error {
	tx := o.current
	o.current = nil
	if tx == nil {
		return nil
	}
	tx.timer.Stop()
	if err == nil {
		err = tx.Commit()
	} else {
		_ = tx.Rollback() // the first error says more
	}
	for _, receipt := range tx.receipts {
		receipt.Done(err)
	}
	return err
}

// Flush commits now. The daemon calls it when it stops.
func (o *output) Flush(context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.finish(nil)
}

func (o *output) Close() error { return errors.Join(o.Flush(context.Background()), o.db.Close()) }
