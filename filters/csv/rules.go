package csv

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// buildRules checks the settings that say which columns a row must and may have, and finds the required ones.
func (f *filter) buildRules() error {
	var errs []error
	if !f.AllowExtraColumns && len(f.Columns) == 0 {
		errs = append(errs, sdk.Invalid("allow_extra_columns", "needs columns, or every column would be an extra one"))
	}
	if len(f.RequiredColumns) > 0 && len(f.Columns) == 0 {
		errs = append(errs, sdk.Invalid("required_columns", "needs columns, to know where each one is in a row"))
		return errors.Join(errs...)
	}
	for _, name := range f.RequiredColumns {
		column := f.columnOf(name)
		if column < 0 || column >= len(f.Columns) {
			errs = append(errs, sdk.Invalid("required_columns", "%q is not in columns; %s", name, settings.Suggest(name, f.header)))
			continue
		}
		f.required = append(f.required, column)
	}
	return errors.Join(errs...)
}

// Warnings points out the columns whose values another column would overwrite.
func (c config) Warnings() []error {
	var warnings []error
	for _, clash := range edit.ColumnClashes(c.Columns) {
		warnings = append(warnings, sdk.Invalid("columns", "%s: give each column its own name", clash))
	}
	if !c.AllowExtraColumns || !c.AutogenerateColumnNames {
		return warnings
	}
	for i, column := range c.Columns {
		if n := unnamedNumber(column.String()); n > len(c.Columns) {
			warnings = append(warnings, sdk.Invalid("columns", "column %d, %q, is overwritten in a row that has %d columns: "+
				"rename it, or set autogenerate_column_names = false", i+1, column, n))
		}
	}
	return warnings
}

// missingColumn returns the index of a required column that has no value in a row, or -1.
func (f *filter) missingColumn(row []event.Value) int {
	for _, i := range f.required {
		if i >= len(row) || !isFilled(row[i]) {
			return i
		}
	}
	return -1
}

// extraColumn returns the index of a column that has a value where none is allowed, or -1.
func (f *filter) extraColumn(row []event.Value) int {
	if f.AllowExtraColumns || len(row) <= len(f.Columns) {
		return -1
	}
	if i := slices.IndexFunc(row[len(f.Columns):], isFilled); i >= 0 {
		return len(f.Columns) + i
	}
	return -1
}

// whyRefused describes a row that has a missing column or an extra one.
func (f *filter) whyRefused(row []byte, columns []event.Value) string {
	if i := f.extraColumn(columns); i >= 0 {
		return fmt.Sprintf("column %d is %s, but columns names only %d and allow_extra_columns is false",
			i+1, edit.Quote(columns[i].Bytes()), len(f.Columns))
	}
	i := f.missingColumn(columns)
	state := "blank"
	if i >= len(columns) {
		state = "missing"
	}
	reason := fmt.Sprintf("the required column %d, %s, is %s", i+1, f.header[i], state)
	if suspicion := f.suspicion(row, columns); suspicion != "" {
		reason += "; " + suspicion
	}
	return reason
}
