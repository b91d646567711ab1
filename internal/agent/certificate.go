package agent

func (a *Agent) handleCertificates() {}
