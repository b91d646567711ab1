package controller

import "context"

func (c *controller) startStatusPage(context.Context) error { return nil }
