package suggest_test

import (
	"fmt"

	"healthctl/internal/suggest"
)

func ExampleHint() {
	known := []string{"steps", "sleep"}
	fmt.Println(suggest.Hint("Setps", known))
	fmt.Println(suggest.Hint("weight", known))
	// Output:
	// did you mean "steps"?
	// choose from steps, sleep
}
