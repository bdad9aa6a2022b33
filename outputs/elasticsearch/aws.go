package elasticsearch

import (
	"github.com/pipeline/pipeline/outputs/internal/awsauth"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// awsSettings are the table that has requests signed for Amazon OpenSearch.
type awsSettings struct {
	Service string `toml:"service" default:"es" enum:"es,aoss" help:"es for a domain, and aoss for a serverless collection."`
	awsauth.Settings
}

// addSigner does nothing without that table, or with a client that could not be built.
func (s *settings) addSigner(client *httpclient.Client) error {
	if s.AWS == nil || client == nil {
		return nil
	}
	if s.Auth != nil || s.APIKey != "" {
		return sdk.Invalid("aws", "signs each request, so remove auth and api_key")
	}
	signer, err := s.AWS.Signer(s.AWS.Service, "aws.")
	client.Signer = signer
	return err
}
