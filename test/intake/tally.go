package intake

import "fmt"

// A Tally compares the numbered records that arrived with those that were sent.
type Tally struct {
	Sent           int
	Missing, Twice []int
	Unexpected     []int
}

// Count tallies the arrival of records numbered from 0 to sent-1.
func Count(sent int, arrived []int) Tally {
	tally, seen := Tally{Sent: sent}, make([]bool, sent)
	for _, n := range arrived {
		switch {
		case n < 0 || n >= sent:
			tally.Unexpected = append(tally.Unexpected, n)
		case seen[n]:
			tally.Twice = append(tally.Twice, n)
		default:
			seen[n] = true
		}
	}
	for n := range seen {
		if !seen[n] {
			tally.Missing = append(tally.Missing, n)
		}
	}
	return tally
}

// Tally is Count for the accepted requests. It makes the checks that CheckLater put off.
func (s *Server) Tally(sent int) (Tally, error) {
	if violations := s.Stats().Violations; len(violations) > 0 {
		return Tally{}, fmt.Errorf("%d bad requests, the first: %s", len(violations), violations[0])
	}
	var arrived []int
	for _, request := range s.Accepted() {
		checked := *request
		if s.config.CheckLater {
			if err := checked.decode(); err != nil {
				return Tally{}, err
			}
		}
		if len(checked.Discarded) > 0 && !s.config.Lenient {
			return Tally{}, fmt.Errorf("an entry would be discarded for its time: %.300s", checked.Discarded[0])
		}
		arrived = append(arrived, checked.Numbers...)
	}
	return Count(sent, arrived), nil
}

// Err is nil if each record arrived once.
func (t Tally) Err() error {
	if len(t.Missing)+len(t.Twice)+len(t.Unexpected) == 0 {
		return nil
	}
	some := func(numbers []int) string { return fmt.Sprint(len(numbers), numbers[:min(len(numbers), 5)]) }
	return fmt.Errorf("of %d records: missing %s, twice %s, unexpected %s", t.Sent, some(t.Missing), some(t.Twice), some(t.Unexpected))
}
