from torch._refusals import refused

associative_scan = refused("associative_scan", "write the scan as a loop")
