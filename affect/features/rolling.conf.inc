frameMode = fixed
frameSize = 0.025
frameStep = 0.01
frameCenterSpecial = left
