// Plugin is the soak's filter and output, as its argument says. The filter marks each event, and the
// output posts each delivery to a URL.
package main

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/serve"
)

func main() {
	if os.Args[1] == "filter" {
		serve.Filter(sdk.NewSpec("mark", "Marks events.", func(struct{}) (sdk.Filter, error) { return marker{}, nil }))
		return
	}
	serve.Output(sdk.NewSpec("post", "Posts events.", func(p poster) (sdk.Output, error) { return p, nil }))
}

type marker struct{}

func (marker) Filter(_ context.Context, events []*event.Event) error {
	for _, e := range events {
		e.Tag("marked")
	}
	return nil
}

type poster struct {
	URL string `toml:"url" required:"true" help:"Where to post."`
}

func (p poster) Write(ctx context.Context, d *sdk.Delivery) error {
	var body []byte
	for e := range d.Events() {
		body = append(e.AppendJSON(body), '\n')
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}
