package controller

import "context"

func (c *controller) startWebhook(context.Context) error { return nil }
