package accounting

import (
	"strings"
	"testing"
)

func TestRefusalAtTheWatermarkDoesNotReadAsIfTheRequestFits(t *testing.T) {
	account := NewPool(nil).NewBudget(100, Watermarks{High: 0.8, Low: 0.6}).Open("a")
	if refusal := account.Reserve(80, Intake); refusal != nil {
		t.Fatal(refusal)
	}
	if refusal := account.Reserve(1, Intake); refusal == nil || !strings.Contains(refusal.Error(), "80 bytes are held of 100, and the rest is kept free") {
		t.Errorf("got %v", refusal)
	}
}
