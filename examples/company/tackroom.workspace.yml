profiles: [profiles/*]
