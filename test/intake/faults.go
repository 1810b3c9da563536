package intake

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
)

// Always gives every request the same reply.
func Always(reply Reply) Fault { return func(*Request) Reply { return reply } }

// Transient are the replies that a sender should retry.
var Transient = []Reply{
	{Status: http.StatusRequestTimeout}, {Status: http.StatusTooManyRequests}, {Status: http.StatusInternalServerError},
	{Status: http.StatusBadGateway}, {Status: http.StatusServiceUnavailable}, {Reset: true},
}

// Sometimes gives a share of the requests one of the replies, from a fixed seed.
func Sometimes(share float64, replies ...Reply) Fault {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	return func(*Request) Reply {
		mu.Lock()
		defer mu.Unlock()
		if random.Float64() >= share {
			return Reply{}
		}
		return replies[random.IntN(len(replies))]
	}
}

// Refusing gives a reply to each request that holds a record for which bad is true.
func Refusing(reply Reply, bad func(n int) bool) Fault {
	return func(request *Request) Reply {
		if slices.ContainsFunc(request.Numbers, bad) {
			return reply
		}
		return Reply{}
	}
}
