package controller

import "context"

func (c *controller) startMetrics(context.Context) error { return nil }
