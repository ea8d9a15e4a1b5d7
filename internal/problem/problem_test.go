package problem_test

import (
	"fmt"
	"slices"

	"healthctl/internal/problem"
)

func ExampleArea_Compare() {
	areas := []problem.Area{problem.Job, problem.Store, problem.Disk}
	slices.SortFunc(areas, problem.Area.Compare)
	fmt.Println(areas)
	// Output: [disk store job]
}

func ExampleProblem_Subject() {
	fmt.Println(problem.Problem{Area: problem.Rollup, Name: "ads"}.Subject())
	fmt.Println(problem.Problem{Area: problem.Disk}.Subject())
	// Output:
	// rollup ads
	// disk
}
