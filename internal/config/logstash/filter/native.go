package filter

import (
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

// mapping sets up a native filter from a plugin's options. An option that was not given leaves its key at
// the default, unless the method takes a fallback.
type mapping struct {
	plugin.Native
	o *plugin.Options
}

func newMapping(o *plugin.Options) *mapping {
	m := &mapping{plugin.NewNative(o.Name), o}
	plugin.Adjust(&m.Native, func(s interface{ FollowLogstash() }) { s.FollowLogstash() })
	return m
}

func (m *mapping) filter() plugin.Filter { return plugin.Filter{Native: m.Native} }

func (m *mapping) field(key, option, fallback string) {
	m.Set(key, option, m.o.Field(option, fallback).String())
}

func (m *mapping) fields(key, option string) {
	m.list(key, option, func(text string) string { return m.o.ParseField(option, text).String() })
}

func (m *mapping) templates(key, option string) {
	m.list(key, option, func(text string) string { return m.template(option, text) })
}

func (m *mapping) strings(key, option string) {
	m.list(key, option, func(text string) string { return text })
}

// list sets a list, with each item respelled.
func (m *mapping) list(key, option string, respell func(string) string) {
	items := []string{}
	for _, text := range m.o.Strings(option) {
		items = append(items, respell(text))
	}
	if m.o.Has(option) {
		m.Set(key, option, items)
	}
}

// template respells text in the sprintf format that is part of an option.
func (m *mapping) template(option, text string) string {
	native, err := m.o.ParseTemplate(option, text).Native()
	m.o.Check(option, err)
	return native
}

// flags sets keys that have the names of their options.
func (m *mapping) flags(options ...string) {
	for _, option := range options {
		if value := m.o.Bool(option, false); m.o.Has(option) {
			m.Set(option, option, value)
		}
	}
}

// names has the results named as the plugin's ECS mode says.
func (m *mapping) names() { m.Set("names", "ecs_compatibility", m.o.ByECS("ecs", "legacy")) }
