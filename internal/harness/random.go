package harness

import (
	"flag"
	"math/rand/v2"
	"os"
	"strconv"
)

// These are the values of -rapid.seed and -rapid.checks in make test.
const (
	defaultSeed   = 1
	defaultChecks = 10
)

// Soaking reports whether make soak runs the tests, which then also do what is too long for each commit.
func Soaking() bool { return os.Getenv("CHRONOFORM_TEST_SOAK") != "" }

func numberFlag(name string) int {
	n, _ := strconv.Atoi(flag.Lookup(name).Value.String()) // The flag has parsed it as a number.
	return n
}

// MustCoverAll reports whether a property test's cases have to reach each feature. The cases of make test are known
// to do so, but a few cases from another seed may miss a feature by chance.
func MustCoverAll() bool {
	const plenty = 200
	checks := numberFlag("rapid.checks")
	hasDefaultCases := numberFlag("rapid.seed") == defaultSeed && checks >= defaultChecks
	return hasDefaultCases || checks >= plenty
}

// Seed returns the seed of a test's first random case. With -rapid.seed=0, each call gives a fresh one.
func Seed() int {
	if chosen := numberFlag("rapid.seed"); chosen != 0 {
		return chosen - 1
	}
	return rand.IntN(1 << 30)
}

// Seeds returns the seeds of a property test that runs one case for every so many of -rapid.checks, and at least one.
// A warehouse on a server is slower, and gets a fifth of those.
func Seeds(w Warehouse, oneIn int) []int {
	if w != DuckDB {
		oneIn *= 5
	}
	first := Seed()
	seeds := make([]int, max(numberFlag("rapid.checks")/oneIn, 1))
	for i := range seeds {
		seeds[i] = first + i
	}
	return seeds
}

// Sample returns the first place and the stride of a test that tries one in so many places, such as the statements
// before which an apply can crash. In make soak the test tries all places.
func Sample(oneIn int) (first, stride int) {
	if Soaking() {
		return 0, 1
	}
	return Seed() % oneIn, oneIn
}

// Either returns a if the condition holds, and else b.
func Either[T any](condition bool, a, b T) T {
	if condition {
		return a
	}
	return b
}
