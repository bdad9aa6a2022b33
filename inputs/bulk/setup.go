package bulk

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/transport/httpserver"
)

const clusterID = "cGlwZWxpbmUtYnVsay1pbg"

type object = map[string]any

// splitPath returns at least one segment. An index's name may hold an escaped slash.
func splitPath(address *url.URL) []string {
	path := strings.Split(strings.Trim(address.EscapedPath(), "/"), "/")
	for i, segment := range path {
		path[i], _ = url.PathUnescape(segment) // net/http has checked the escapes
	}
	return path
}

// serveSetup answers what clients ask before they send. Every template, policy, pipeline and index is said
// to exist, and one that is put is acknowledged and forgotten.
func (in *input) serveSetup(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn, path []string) {
	var answer any
	switch message.Method {
	case http.MethodGet, http.MethodHead:
		answer = in.describe(path, message.Host)
	case http.MethodPut, http.MethodPost:
		if isSetting(path) || isIndex(path) && message.Method == http.MethodPut {
			answer = object{"acknowledged": true}
		}
	}
	if answer == nil {
		conn.Refuse(w, httpserver.Refuse(http.StatusBadRequest,
			"there is no handler for %.16s %.128q: this input stores nothing, and takes documents at /_bulk only", message.Method, message.URL.Path))
		return
	}
	_, _ = io.CopyN(io.Discard, conn.Body(), int64(in.settings.MaxBodySize)) // so that the connection can be kept
	_ = json.NewEncoder(w).Encode(answer)
}

// describe returns what a GET of a path gives, or nil.
func (in *input) describe(path []string, host string) any {
	version := in.settings.Version
	licence := object{"uid": clusterID, "type": "basic", "mode": "basic", "status": "active"}
	switch route := strings.Join(path, "/"); {
	case route == "":
		return object{
			"name": in.node, "cluster_name": "pipeline", "cluster_uuid": clusterID, "tagline": "You Know, for Search",
			"version": object{
				"number": version, "build_flavor": "default", "build_type": "tar", "build_hash": "0", "build_snapshot": false,
				"build_date": "2025-01-01T00:00:00Z", "lucene_version": "9.12.0",
				"minimum_wire_compatibility_version": "7.17.0", "minimum_index_compatibility_version": "7.0.0",
			},
		}
	case route == "_license", route == "_xpack/license":
		return object{"license": licence}
	case route == "_xpack":
		return object{"license": licence, "features": object{"ilm": object{"available": true, "enabled": true}}}
	case strings.HasPrefix(route, "_cluster/health"):
		status := "green"
		if in.Health() != nil {
			status = "red"
		}
		return object{"cluster_name": "pipeline", "status": status, "timed_out": false, "number_of_nodes": 1, "number_of_data_nodes": 1}
	case path[0] == "_nodes": // a client that sniffs is sent back to the address that it used
		node := object{"name": in.node, "version": version, "roles": []string{"data", "ingest"}, "http": object{"publish_address": host}}
		return object{"cluster_name": "pipeline", "nodes": object{clusterID: node}}
	case strings.HasPrefix(route, "_cat/templates/"):
		return []object{{"name": path[2]}}
	case isSetting(path), isIndex(path):
		return object{}
	}
	return nil
}

func isIndex(path []string) bool { return len(path) == 1 && path[0] != "" && path[0][0] != '_' }

func isSetting(path []string) bool {
	ofCluster := []string{"_template", "_index_template", "_component_template", "_ilm", "_ingest", "_data_stream", "_alias", "_aliases"}
	ofIndex := []string{"_alias", "_mapping", "_settings", "_refresh"}
	return slices.Contains(ofCluster, path[0]) || len(path) > 1 && slices.Contains(ofIndex, path[1])
}
