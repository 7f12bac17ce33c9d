package server

import (
	"net/http"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/queue"
)

func (s *Server) profileRoutes() []route {
	// This has room in base64 for all the skills that a profile may have.
	const maxSkillsBytes = 150 << 20
	return byMethod(admins, []route{
		call("POST /v1/profiles", "Create a profile", func(r *http.Request, in client.Profile) (client.Profile, error) {
			return s.fleet.CreateProfile(r.Context(), in)
		}),
		call("GET /v1/profiles", "List the profiles", plain(s.fleet.Profiles)),
		call("GET /v1/profiles/{name}", "Show a profile", byID(s.fleet.Profile)),
		patch("PATCH /v1/profiles/{name}", "Change a profile", s.fleet.EditProfile),
		call("DELETE /v1/profiles/{name}", "Remove a profile, with its memory and skills", byID(s.fleet.RemoveProfile)),

		call("POST /v1/profiles/{name}/skills", "Add all of these skills, or none", onID(s.fleet.AddSkills)).upTo(maxSkillsBytes),
		call("GET /v1/profiles/{name}/skills", "List a profile's skills", byID(s.fleet.Skills)),
		call("GET /v1/profiles/{name}/skills/{skill}", "Show a skill with its files", byPath("name", "skill", s.fleet.Skill)),
		act("DELETE /v1/profiles/{name}/skills/{skill}", "Remove a skill, or several with commas", func(r *http.Request, _ none) error {
			return s.fleet.RemoveSkills(r.Context(), r.PathValue("name"), queue.ParseNames(r.PathValue("skill")))
		}),

		call("GET /v1/profiles/{name}/memory/{list}", "Show the list named memory or user", func(r *http.Request, _ none) (client.Memory, error) {
			return s.fleet.Memory(r.Context(), r.PathValue("name"), client.MemoryList(r.PathValue("list")))
		}),
		call("PUT /v1/profiles/{name}/memory/{list}", "Replace that list", func(r *http.Request, in client.MemoryEdit) (client.Memory, error) {
			return s.fleet.EditMemory(r.Context(), r.PathValue("name"), client.MemoryList(r.PathValue("list")), in)
		}),
	})
}
