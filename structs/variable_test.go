package structs_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/coffer/coffer/structs"
)

func TestPatchKeepsBinaryInStepWithItems(t *testing.T) {
	before := structs.Content{Items: structs.Items{"kept": "AA==", "retyped": "AA==", "gone": "AA=="}, Binary: []string{"gone", "kept", "retyped"}}
	patch := structs.Patch{Items: map[string]*string{"retyped": new("text"), "gone": nil, "added": new("AQ==")}, Binary: []string{"added"}}
	want := structs.Content{Items: structs.Items{"kept": "AA==", "retyped": "text", "added": "AQ=="}, Binary: []string{"added", "kept"}}
	if got := patch.Apply(before); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if len(before.Items) != 3 || before.Items["retyped"] != "AA==" {
		t.Errorf("the original changed: %v", before)
	}
}

func TestContentReportsEveryFaultAndNoValue(t *testing.T) {
	err := structs.Content{
		Items:  structs.Items{"raw": "hunter2\xff", "plain": "hunter2!", "big": strings.Repeat("x", structs.MaxVariableSize)},
		Binary: []string{"plain", "absent"},
	}.Validate()
	for _, want := range []string{"4 problems", `"raw" is not UTF-8`, "--base64", "size limit", `"plain" is listed in Binary`, `"absent"`} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %q: %v", want, err)
		}
	}
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error shows a value: %v", err)
	}
}
