package settings

// UnknownKey is the error for a key that its table does not take.
type UnknownKey struct {
	// Table is the key of that table. It is empty for the settings struct itself.
	Table string
	Name  string
	// Known are the names that the table takes.
	Known []string
	// Fields describes the whole settings struct.
	Fields []Field
	// Advice says what to do. Meant is the name in Known that was probably meant, if there is one.
	Advice, Meant string
}

func (u *UnknownKey) Error() string { return "unknown key; " + u.Advice }

// unknown reports a key, and returns the name that was probably meant.
func (d *decoder) unknown(table, name string, known []string) string {
	u := &UnknownKey{
		Table: table, Name: name, Known: known, Fields: Describe(d.root),
		Advice: SuggestOrRefer(name, known, Reference), Meant: nearest(name, known),
	}
	if d.Advise != nil {
		d.Advise(u)
	}
	d.fail(Join(table, name), "%w", u)
	return u.Meant
}
