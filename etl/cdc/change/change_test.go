package change

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestNullDiffersFromEmptyTextAndFromZero(t *testing.T) {
	for _, v := range []Value{Text(""), Int(0), Float(0)} {
		if v == (Value{}) {
			t.Errorf("%+v is NULL", v)
		}
	}
}

func TestAFloatKeepsItsBits(t *testing.T) {
	// 1.5 has the sign 0, the exponent 1023 and the first bit of the fraction.
	if got := Float(1.5).N; got != 0x3FF8_0000_0000_0000 {
		t.Errorf("got %#x", got)
	}
}

func TestAStoredPositionIsRead(t *testing.T) {
	var p Position
	if err := json.Unmarshal([]byte(`{"offset": 4294967300, "detail": "slot"}`), &p); err != nil {
		t.Fatal(err)
	}
	if p != (Position{Offset: 1<<32 + 4, Detail: "slot"}) {
		t.Errorf("got %+v", p)
	}
}

func TestARefusalKeepsItsCauseAndItsText(t *testing.T) {
	err := fmt.Errorf("copy: %w", Refuse(io.EOF))
	_, refused := errors.AsType[Refusal](err)
	if !refused || !errors.Is(err, io.EOF) || err.Error() != "copy: EOF" {
		t.Errorf("got %v, refused: %t", err, refused)
	}
	if err := Refuse(nil); err != nil {
		t.Errorf("nil became %#v", err)
	}
}
