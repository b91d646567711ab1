package controller

import "context"

func (c *controller) startTracing(context.Context) error { return nil }
