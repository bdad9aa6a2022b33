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
	if refusal := account.Reserve(1, Intake); refusal == nil || !strings.Contains(refusal.Error(), "80 of 100 bytes are in use, and no more can be used") {
		t.Errorf("got %v", refusal)
	}
}
