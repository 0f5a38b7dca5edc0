package integration

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/pifleet/pifleet/schemas"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func brief(text string) string {
	if len(text) > 3000 {
		return text[:1500] + " … " + text[len(text)-1500:]
	}
	return text
}

func decode[T any](t testing.TB, r result) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		t.Fatalf("%v (exit %d)\nstdout: %s\nstderr: %s", err, r.code, brief(r.stdout), r.stderr)
	}
	return value
}

func decodeLines[T any](t testing.TB, lines string) (values []T) {
	t.Helper()
	for line := range strings.Lines(lines) {
		values = append(values, decode[T](t, result{stdout: line}))
	}
	return values
}

func wantEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %s, want %s", what, brief(string(must(json.Marshal(got)))), brief(string(must(json.Marshal(want)))))
	}
}

func wantContains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, brief(text))
		}
	}
}

func wantLacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, brief(text))
		}
	}
}

func wantAnswer(t testing.TB, run schemas.Run, output string) {
	t.Helper()
	if run.State != schemas.Succeeded || run.Output != output {
		t.Errorf("run is %s (%v) with output %q, want it to succeed with %q", run.State, run.Error, brief(run.Output), brief(output))
	}
}

func wantEnd(t testing.TB, run schemas.Run, state schemas.State, code schemas.Code, says ...string) {
	t.Helper()
	if run.State != state || run.Error == nil || run.Error.Code != code {
		t.Fatalf("run is %s (%v), want %s with %s", run.State, run.Error, state, code)
	}
	wantContains(t, run.Error.Message, says...)
}

func receive[T any](t testing.TB, what string, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}
