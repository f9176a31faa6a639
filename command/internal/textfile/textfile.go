// Package textfile reads text that people wrote: it undoes the encodings in
// which editors and shells save it, and names mistakes without quoting them.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"unicode/utf16"
)

// Decode returns a file's text without its byte order mark. UTF-16 that starts
// with one becomes UTF-8. Other bytes pass unchecked, and so do line ends.
func Decode(data []byte) (text string, err error) {
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		text, err = decodeUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		text, err = decodeUTF16(data, binary.BigEndian)
	default:
		text = string(data)
	}
	return strings.TrimLeft(text, "\uFEFF"), err
}

func decodeUTF16(data []byte, order binary.ByteOrder) (string, error) {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	runes := utf16.Decode(units)
	// Decode replaces what is broken, which encoding it again reveals.
	if len(data)%2 != 0 || !slices.Equal(utf16.Encode(runes), units) {
		return "", errors.New("the file starts as UTF-16 but is damaged: save it as UTF-8")
	}
	return string(runes), nil
}
