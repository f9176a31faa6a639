package structs

import "fmt"

// sizeOf counts the bytes of names and values.
func sizeOf(fields map[string]string) (size int) {
	for name, value := range fields {
		size += len(name) + len(value)
	}
	return size
}

func validateLength(field, text string, limit int) error {
	if len(text) > limit {
		return Errorf(ErrInvalid, "%s has %d bytes; the limit is %d", field, len(text), limit)
	}
	return nil
}

// quoteName quotes an item's name, which may be of any length, for a message.
func quoteName(name string) string { return fmt.Sprintf("%.128q", name) }
