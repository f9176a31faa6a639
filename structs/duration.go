package structs

import (
	"encoding/json"
	"time"
)

// Duration is a [time.Duration] whose JSON form is text such as "90s", or ""
// for zero. Integer nanoseconds are accepted too.
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalJSON implements [json.Marshaler].
func (d Duration) MarshalJSON() ([]byte, error) {
	if d == 0 {
		return []byte(`""`), nil
	}
	return json.Marshal(d.String())
}

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		if json.Unmarshal(data, (*int64)(d)) != nil {
			return errBadDuration
		}
		return nil
	}
	if text == "" {
		*d = 0
		return nil
	}
	parsed, err := time.ParseDuration(text)
	if err != nil {
		return errBadDuration
	}
	*d = Duration(parsed)
	return nil
}

var errBadDuration = Errorf(ErrInvalid, `a duration must look like "90s" or "1h30m"`)
