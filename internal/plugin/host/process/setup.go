package process

import (
	"context"
	"errors"
	"fmt"

	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// SetUp checks a `config` table against the settings that the plugin has described, and hands it
// over. It adds the capabilities that the plugin then names to the description.
// Faults in the table are joined *sdk.SettingErrors, with keys from "config" on.
func (p *Process) SetUp(ctx context.Context, description *pb.DescribeResponse, config map[string]any) error {
	fields, err := wire.DecodeSettings(description.GetSettings())
	if err != nil {
		return err
	}
	var faults []error
	fault := func(key string, err error) {
		faults = append(faults, &sdk.SettingError{Key: settings.Join("config", key), Err: err})
	}
	dir := p.child.cmd.Dir
	text, err := wire.EncodeConfig(fields, config, dir)
	if err != nil {
		for _, found := range settings.Errors(err) {
			fault(found.Key, found.Err)
		}
		return errors.Join(faults...)
	}
	response, err := p.Configure(ctx, &pb.ConfigureRequest{Config: text, ConfigDir: wire.Text(dir)})
	if err != nil {
		return fmt.Errorf("configuring the plugin: %w", p.Explain(ctx, err))
	}
	description.Capabilities = append(description.Capabilities, response.GetCapabilities()...)
	for _, problem := range response.GetProblems() {
		fault(wire.Text(problem.GetKey()), errors.New(wire.Text(problem.GetMessage())))
	}
	return errors.Join(faults...)
}
