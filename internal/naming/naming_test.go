package naming_test

import (
	"fmt"

	"healthctl/internal/naming"
)

func ExampleColumn() {
	fmt.Println(naming.Column(" Credit Line (€) "), naming.Column("会员 等级"))
	// Output: credit_line 会员_等级
}

func ExampleKey() {
	fmt.Println(naming.Key("Opt-Out"), naming.Key("optOut"), naming.Key("opt_out"))
	// Output: optout optout optout
}
