// Package lockstep lets a simulation tell the scaler and the fake cloud that it controls all that a pass can call.
//
// No call can then hang, and nothing keeps or changes what it is given. So the pass needs no goroutines,
// deadlines or protective copies, which cost more than planning a small fleet does. It decides the same.
package lockstep

import "context"

// A World is what the simulation knows as a pass begins.
type World struct {
	// Unchanged says that the groups and the workloads would answer as they did in the last pass.
	Unchanged bool
}

// A Constant is a workload whose answer follows from the fleet alone.
type Constant interface{ Constant() }

type key struct{}

// With returns a context for passes in the world.
func With(ctx context.Context, w *World) context.Context { return context.WithValue(ctx, key{}, w) }

// Of returns the context's world; nil if it has none.
func Of(ctx context.Context) *World {
	w, _ := ctx.Value(key{}).(*World)
	return w
}
