package command

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// table is text in columns, for people. Its cells may hold any text.
type table struct {
	title  string
	header []string
	rows   [][]string
	gap    string // between columns
	// ifEmpty is said on standard error in place of a table without rows.
	ifEmpty string
}

// newTable returns a table with a row for each of several objects.
func newTable(ifEmpty string, header ...string) *table {
	return &table{header: header, gap: "  ", ifEmpty: ifEmpty}
}

// newFields returns a table of one object, whose rows are "name = value".
func newFields(title string) *table { return &table{title: title, gap: " = "} }

// newText returns a table that is just lines of text.
func newText(title, text string) *table {
	t := &table{title: title}
	for line := range strings.Lines(text) {
		t.add(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
	}
	return t
}

// add appends a row. Times, lists and empty values get their usual form.
func (t *table) add(cells ...any) *table {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = printable(formatCell(cell))
	}
	t.rows = append(t.rows, row)
	return t
}

func formatCell(cell any) string {
	switch cell := cell.(type) {
	case time.Time:
		if cell.IsZero() {
			return "-"
		}
		return cell.Local().Format(time.RFC3339)
	case *time.Time:
		if cell == nil {
			return "-"
		}
		return formatCell(*cell)
	case []string:
		if len(cell) == 0 {
			return "-"
		}
		return strings.Join(cell, ", ")
	}
	return fmt.Sprint(cell)
}

// unixNano returns the time of a field in Unix nanoseconds, where 0 is none.
func unixNano(nanoseconds int64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds)
}

// maxPadding keeps one very long cell from widening every row.
const maxPadding = 80

func (t *table) render(text *bytes.Buffer) {
	if t.title != "" {
		text.WriteString(printable(t.title) + "\n")
	}
	rows := t.rows
	if t.header != nil {
		rows = append([][]string{t.header}, rows...)
	}
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], min(utf8.RuneCountInString(cell), maxPadding))
		}
	}
	for _, row := range rows {
		for t.header != nil && len(row) > 1 && row[len(row)-1] == "" {
			row = row[:len(row)-1]
		}
		for i, cell := range row {
			if i < len(row)-1 {
				cell = fmt.Sprintf("%-*s%s", widths[i], cell, t.gap)
			}
			text.WriteString(cell)
		}
		text.WriteByte('\n')
	}
}

// isUnsafe reports whether r could move a terminal's cursor, start an escape
// sequence or reorder the text around it.
func isUnsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable returns text as one line that is safe to show on a terminal.
func printable(text string) string { return escapeUnsafe(text, "") }

// printableLines is [printable] for text that keeps its lines and tabs.
func printableLines(text string) string { return escapeUnsafe(text, "\n\t") }

func escapeUnsafe(text, kept string) string {
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if r == utf8.RuneError && size == 1 || isUnsafe(r) && !strings.ContainsRune(kept, r) {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		safe.WriteString(char)
		text = text[size:]
	}
	return safe.String()
}

// count returns a number with its noun: "1 variable", "2 variables".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
