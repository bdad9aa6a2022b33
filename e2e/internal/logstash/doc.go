// Package logstash tests Logstash configs as `pipeline try` and `pipeline assess` run them, with all the
// built-in components, and within the test's own process so that hundreds of them take seconds.
//
// testdata has recordings of Logstash 9.2.8, with one worker and in UTC. Their configs and input events
// are model-written, with invented data. The expected events are Logstash's own output.
//
//	filters.jsonl  a config, events, and what Logstash made of them
//	refused.jsonl  configs that Logstash rejects
package logstash
